#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "records/trace.h"

namespace shakedown::formats {

struct TracedCall {
  // Without calls or time.
  TracedCollective kind;
  std::optional<std::uint64_t> input_bytes;
  // The elements were counted, but their type's size is not known.
  std::optional<std::string> unknown_type;
};

// A kernel that moves data between GPUs.
bool is_collective_kernel(std::string_view name);

// From the name and the `args` object of an NCCL kernel or a gloo annotation.
TracedCall traced_call(std::string_view name, std::string_view args);

}  // namespace shakedown::formats

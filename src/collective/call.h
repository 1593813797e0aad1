#pragma once

#include <cstdint>
#include <string>

#include "records/collective.h"

namespace shakedown::collective {

// Every collective moves 32-bit floats, and the reductions add them.
using Element = float;

// One collective at one size, as nccl-tests defines it.
struct Call {
  Operation operation = Operation::all_reduce;
  int ranks = 1;
  // The elements that MPI and NCCL are told: one rank's share, or else all of them.
  std::uint64_t count = 0;

  std::uint64_t output_elements() const;
  // The whole array, which is the larger of the two.
  std::uint64_t elements() const;
  std::uint64_t size_bytes() const { return elements() * sizeof(Element); }
  // busbw over algbw.
  double bus_factor() const;
  bool operator==(const Call&) const = default;
};

inline const std::string& name_of(const Call& call) { return shakedown::name_of(call.operation); }

// The largest call within `size_bytes`. Its count is 0 if the size is too small to share out.
Call make_call(Operation operation, std::uint64_t size_bytes, int ranks);
// Likewise, but such a size grows to the smallest that is not.
Call make_call_of_at_least(Operation operation, std::uint64_t size_bytes, int ranks);
// The least size that moves anything.
std::uint64_t smallest_size_bytes(Operation operation, int ranks);

}  // namespace shakedown::collective

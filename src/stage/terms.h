#pragma once

#include <optional>
#include <string>

#include "core/fields.h"

namespace shakedown::stage {

SHAKEDOWN_ENUM(Level, quick, standard, soak)

// The least that sound hardware of a type reaches. What is unknown is judged by peers alone.
struct Expected {
  // Text that the GPU's name holds, such as "H100".
  std::optional<std::string> gpu;
  // Of one GPU: dense BF16, sustained.
  std::optional<double> tflops;
  std::optional<double> memory_gb_per_s;
  std::optional<double> host_copy_gb_per_s;
  std::optional<double> peer_copy_gb_per_s;
  // Of a large all-reduce among the GPUs of one host.
  std::optional<double> host_busbw_gb_per_s;
  // The adapters of the fabric, and their line rates added up.
  std::optional<int> adapters;
  std::optional<Bandwidth> network;
};
SHAKEDOWN_FIELDS(Expected, gpu, tflops, memory_gb_per_s, host_copy_gb_per_s, peer_copy_gb_per_s,
                 host_busbw_gb_per_s, adapters, network)

// What an acceptance tells its stages: context.options.find<Terms>(). A pilot has none.
struct Terms {
  Level level = Level::standard;
  // On each host. 0: the hosts have none, and their CPUs stand in. Unknown: as many as are found.
  std::optional<int> accelerators;
  Expected expected;
  // The line rate that each host was promised, over all its adapters.
  std::optional<Bandwidth> promised;

  // The most that the burn, or the fabric, may take on any number of hosts.
  Seconds stage_budget() const { return Seconds{level == Level::quick ? 120 : 720}; }
};
SHAKEDOWN_FIELDS(Terms, level, accelerators, expected, promised)

// Headers and pauses leave a sound link short of its line rate. It carries at least this share.
constexpr double least_share_of_line_rate = 0.8;

}  // namespace shakedown::stage

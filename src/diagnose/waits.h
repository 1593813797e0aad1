#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/fields.h"

// The agent's task `time_waits`: for how much of its time does each rank wait for the others?
namespace shakedown::diagnose {

struct RankToTime {
  int rank = 0;
  int pid = 0;
};
SHAKEDOWN_FIELDS(RankToTime, rank, pid)

struct WaitsQuestion {
  // Of a supervised job, whose ranks the agent then finds itself.
  std::optional<std::string> mark;
  std::vector<RankToTime> ranks;
  // A slice of whole steps holds the same work wherever it begins, so hosts need no common clock.
  Seconds slice{1};
  int slices = 0;
};
SHAKEDOWN_FIELDS(WaitsQuestion, mark, ranks, slice, slices)

struct RankWaits {
  int rank = 0;
  // Such a rank runs ahead of its GPU and spins while it waits, so it is not timed.
  bool uses_gpu = false;
  // Shares of each slice: not waiting for a peer, and as part of that, queueing for a processor.
  // Empty where the system does not show them.
  std::vector<double> working;
  std::vector<double> queueing;
  // The share of the whole look that it spent on a processor.
  double computing = 0;
};
SHAKEDOWN_FIELDS(RankWaits, rank, uses_gpu, working, queueing, computing)

// One of the job's, over all readings of the look.
struct GpuAtWork {
  int index = 0;
  std::optional<int> rank;
  // The highest.
  double clock_mhz = 0;
  std::optional<double> temperature_c;
  // For heat or by the hardware, in every reading. The ordinary power cap does not count.
  bool is_throttled = false;
};
SHAKEDOWN_FIELDS(GpuAtWork, index, rank, clock_mhz, temperature_c, is_throttled)

struct HostWaits {
  std::vector<RankWaits> ranks;
  std::vector<GpuAtWork> gpus;
  // By a counter's label: its growth during the look, zeros too.
  std::map<std::string, double> link_trouble;
};
SHAKEDOWN_FIELDS(HostWaits, ranks, gpus, link_trouble)

// From a WaitsQuestion to HostWaits. It only reads /proc and asks nvidia-smi.
Json time_waits(const Json& arguments);

// `wchan` names the kernel function in which a rank's main thread sleeps. PyTorch waits for its
// peers on a lock, and polls only for its data loader.
bool is_waiting_for_peers(std::string_view wchan, bool is_pytorch);

}  // namespace shakedown::diagnose

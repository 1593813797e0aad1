#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/fields.h"

namespace shakedown {

namespace transport {
constexpr const char* efa = "efa";
// RoCE counts.
constexpr const char* infiniband = "infiniband";
constexpr const char* tcpx = "tcpx";
constexpr const char* socket = "socket";
// The libfabric plugin over its TCP provider.
constexpr const char* ofi_tcp = "ofi-tcp";
constexpr const char* unknown = "unknown";

inline bool is_tcp(std::string_view name) { return name == socket || name == ofi_tcp; }

// Any other fabric goes by NCCL's name for it, or by "ofi-" and libfabric's.
inline bool is_other(std::string_view name) {
  return name != efa && name != infiniband && name != tcpx && name != unknown && !is_tcp(name);
}
// Of two that one host used, `name` is the one to report: the slower, or the known.
inline bool overrules(std::string_view name, std::string_view other) {
  return name == socket || other == unknown || (name == ofi_tcp && other != socket) ||
         (is_other(other) && !is_other(name) && name != unknown);
}
}  // namespace transport

// One process that wrote to an NCCL log.
struct NcclProcess {
  std::string host;
  std::int64_t pid = 0;
  // In the world communicator, which is the first of the log's largest.
  std::optional<int> rank;
  // One of `transport`. The slowest, where it used several.
  std::string transport = transport::unknown;
  // NCCL's name for that network, and libfabric's provider. Empty where the log names none.
  std::string network;
  std::string provider;
  // Its "via NET/" lines, and those of them with GPUDirect.
  std::uint64_t net_channels = 0;
  std::uint64_t gpudirect_channels = 0;
  // What it said when it passed over a faster network.
  std::optional<std::string> fallback_clue;
  // The EFA devices or adapters that it found for that network.
  std::optional<int> devices;
  // As the AWS plugin names its host's type, and its address in "OOB eth0:10.0.0.1". May be empty.
  std::string platform;
  std::string address;
  // The most ranks that it shared its host with, itself included. 0 where it does not say.
  int local_ranks = 0;
  bool uses_shared_memory = false;
  // Its first transfer that the fabric gave up on.
  std::optional<std::string> completion_error;
};

// The calls of one collective with one size and one size of group.
struct NcclCollective {
  // "all_reduce", "all_gather", "reduce_scatter", "all_to_all", "broadcast", "reduce", "send"...
  std::string collective;
  // As nccl-tests defines it: the whole array.
  std::uint64_t size_bytes = 0;
  // The size of the group, where the log gives it.
  std::optional<int> ranks;
  // By all the processes in the log together.
  std::uint64_t calls = 0;
};
SHAKEDOWN_FIELDS(NcclCollective, collective, size_bytes, ranks, calls)

struct NcclWarning {
  std::string host;
  std::string text;
};

// What NCCL or RCCL wrote under NCCL_DEBUG=INFO.
struct NcclLog {
  std::string source;
  std::optional<std::string> version;
  // Of the largest communicator.
  std::optional<int> ranks;
  // How many of that communicator's ranks named themselves.
  int ranks_seen = 0;
  // The most nodes that the log says one communicator spans. An NVLink domain is one node.
  std::optional<int> nodes;
  // By host, then by process id.
  std::vector<NcclProcess> processes;
  // Logged only with COLL in NCCL_DEBUG_SUBSYS. Most bytes first.
  std::vector<NcclCollective> collectives;
  // Every communicator that began its start-up finished it, and the file is not cut off.
  bool complete = true;
  std::uint64_t net_channels = 0;
  std::uint64_t warn_lines = 0;
  // The first few different ones.
  std::vector<NcclWarning> nccl_warnings;
  // About the reading.
  std::vector<std::string> warnings;
};

struct NcclTestsTiming {
  // The mean over ranks and iterations, unless the test was asked for another.
  double time_us = 0;
  double algbw_gb_per_s = 0;
  double busbw_gb_per_s = 0;
  // False where the check cell is N/A or missing.
  bool checked = false;
  // Unknown where nothing was checked, and in the old layout, which gives a rounding error.
  std::optional<std::uint64_t> wrong;
};

struct NcclTestsRow {
  std::uint64_t size_bytes = 0;
  // At least one of the two is there.
  std::optional<NcclTestsTiming> out_of_place;
  std::optional<NcclTestsTiming> in_place;
};

struct NcclTestsDevice {
  int rank = 0;
  std::string host;
  // "NVIDIA H100 80GB HBM3".
  std::string model;
  // Under NCCL_TESTS_SPLIT, each group is a communicator of its own.
  int group = 0;
};

// One start of a *_perf program.
struct NcclTestsRun {
  // "all_reduce", "all_gather", "reduce_scatter", "all_to_all", ..., where the file settles it.
  std::optional<std::string> collective;
  // Empty where the file has only the table.
  std::vector<NcclTestsDevice> devices;
  std::vector<NcclTestsRow> rows;
  // The number on its "Out of bounds values" line; unknown where it checked nothing.
  std::optional<std::uint64_t> wrong;
  // It reached its "Avg bus bandwidth" line.
  bool complete = false;
};

// The output of nccl-tests, as text or JSON.
struct NcclTests {
  std::string source;
  std::vector<NcclTestsRun> runs;
  // The debug lines among the output. It has no processes where there were none.
  NcclLog log;
  std::vector<std::string> warnings;
};

}  // namespace shakedown

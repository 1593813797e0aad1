#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "formats/nccl/nccl_line.h"
#include "records/nccl_log.h"

namespace shakedown::formats {

// What one process has said so far. as_process() concludes the rest of the record.
struct NcclProcessNotes : NcclProcess {
  void read(const NcclLine& line);
  void read_channel(std::string_view after_via_net);
  void read_group(const NcclGroup& group, std::string_view text);
  void merge(const NcclProcessNotes& other);
  NcclProcess as_process(std::optional<int> world_size) const;

  std::uint64_t lines = 0;
  // Some line of it did not run on from another message, so `host` is free of that one's end.
  bool host_stood_alone = false;
  // Of its largest communicator. A process that drives several GPUs has several ranks.
  int group_size = 0;
  std::set<int> ranks;
  std::int64_t unfinished_starts = 0;
  std::vector<std::string> networks;
  std::vector<std::string> providers;
  std::vector<std::string> clues;
  // Libfabric's devices, and the verbs adapters.
  std::optional<int> nics;
  std::optional<int> adapters;
};

// By host and process id. Other output that lacks a line end glues itself to the host's name in
// the next line; such a stray name is joined to the process that it belongs to.
std::vector<NcclProcessNotes> in_order_without_strays(std::vector<NcclProcessNotes> processes);

// A fabric that is known only by its name may have lost the end of that, or gained the start of
// another line. Such a name becomes the commonest of those that it begins or continues.
void restore_fabric_names(std::vector<NcclProcess>& processes);

}  // namespace shakedown::formats

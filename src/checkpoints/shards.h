#pragma once

#include "checkpoints/host/manifest.h"

namespace shakedown::checkpoints {

// Makes one view of the checkpoints that lie in parts on the hosts' own disks. A part cannot say
// whether others exist, so each place in the rank order is held to what it did for earlier ones.
class ShardJoiner {
 public:
  // `parts` are in rank order. The saving of those in `vouched_for` is known to be over.
  FolderView join(const std::vector<FolderView>& parts, const std::vector<std::string>& hosts,
                  const std::set<std::string>& vouched_for);
  void learn(const StoredCopy& copy, std::size_t host_count);

 private:
  using Parts = std::vector<std::optional<Checkpoint>>;

  void judge(Checkpoint& whole, const Parts& parts, const std::vector<std::string>& hosts,
             bool is_over);

  // Copies that are restored whole to every host, and so say nothing of who saves what.
  CheckpointList given_to_all_;
  // The parts of the last whole one, by the shape of its name.
  std::map<std::string, Parts> last_whole_;
};

std::optional<Checkpoint> part_named(const FolderView& view, const std::string& name);

}  // namespace shakedown::checkpoints

#pragma once

#include <functional>
#include <mutex>

#include "checkpoints/host/manifest.h"
#include "checkpoints/host/order.h"
#include "checkpoints/site.h"

namespace shakedown::checkpoints {

using CheckpointParts = std::vector<std::optional<Checkpoint>>;

// Makes one view of the checkpoints that lie in parts on the hosts' own disks. A part cannot say
// whether others exist, so each place in the rank order is held to what it did for earlier ones.
class ShardJoiner {
 public:
  // `parts` are in rank order. The saving of those in `vouched_for` is known to be over.
  FolderView join(const std::vector<FolderView>& parts, const std::vector<std::string>& hosts,
                  const std::set<std::string>& vouched_for);
  void learn(const StoredCopy& copy, std::size_t host_count);

 private:
  void judge(Checkpoint& whole, const CheckpointParts& parts, const std::vector<std::string>& hosts,
             bool is_over);

  // Copies that are restored whole to every host, and so say nothing of who saves what.
  CheckpointList given_to_all_;
  // The parts of the last whole one, by the shape of its name.
  std::map<std::string, CheckpointParts> last_whole_;
};

std::optional<Checkpoint> part_named(const FolderView& view, const std::string& name);

// Where the job's checkpoints are: in a folder that this machine sees, in one that only the hosts
// share, or on each host's own disk.
enum class Sharing { here, hosts, none };

enum class Look { quick, afresh, trying_to_write };

// The job's checkpoint folder: one that is shared, or one on each host. For one thread, except
// cancel().
class Folder {
 public:
  // Without hosts, it is on this machine.
  explicit Folder(CheckpointOptions options, fleet::Launcher launcher = {},
                  const Hosts& hosts = {});

  const std::string& path() const { return options_.folder; }
  Sharing sharing() const { return sharing_; }
  // Finds out, once, who shares it.
  void locate(const Hosts& hosts);
  void move_to(const Hosts& hosts, Sharing sharing);
  // Until it is taken back, whatever waits throws.
  void cancel(bool cancelled = true);
  bool is_cancelled() const { return cancelled_; }

  // One for each host, in rank order, or else one in all.
  std::size_t site_count() const { return sites_.size(); }
  Site& site(std::size_t index = 0) { return *sites_.at(index); }
  // Side by side. Throws the first error, once all are done.
  void on_each_site(const std::function<void(std::size_t, Site&)>& work);

  FolderView look(Look look);
  // What each site held at the last look.
  const FolderView& view_from(std::size_t index) const { return views_.at(index); }
  // No file of these is still to come: the job has gone on after them, or they are durable.
  void vouch_for(const CheckpointList& checkpoints);
  void learn(const StoredCopy& copy) { joiner_.learn(copy, sites_.size()); }

 private:
  CheckpointOptions options_;
  fleet::Launcher launcher_;
  Sharing sharing_;
  bool is_located_ = false;
  std::atomic<bool> cancelled_ = false;
  // Guards the list, for cancel().
  std::mutex mutex_;
  std::vector<std::unique_ptr<Site>> sites_;
  std::vector<std::string> hosts_;
  std::vector<FolderView> views_;
  CheckpointList vouched_for_;
  ShardJoiner joiner_;
};

std::optional<Error> fault_of(const FolderView& view, const CheckpointOptions& options);

}  // namespace shakedown::checkpoints

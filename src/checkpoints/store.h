#pragma once

#include "checkpoints/host/manifest.h"
#include "checkpoints/options.h"
#include "checkpoints/site.h"

namespace shakedown::checkpoints {

CopyTool tool_for(const DurableOptions& options);
// Without the settings, and so the secrets, that an rclone remote may carry.
std::string shown_url(const DurableOptions& options);
// Only against a tool that hangs: each gives up by itself on a silent connection.
Seconds limit_for_copying(const Checkpoint& checkpoint);

// Durable storage, through the user's own rclone or aws. It holds KEY/ for each copy and
// manifests/KEY.json for each whole one. Nothing there is ever deleted.
class Store {
 public:
  Store(DurableOptions options, Site& site) : options_(std::move(options)), site_(site) {}

  // The whole copies, oldest first. Only the one with `key` comes with its files.
  std::vector<StoredCopy> list(const std::string& key = "");
  // Copies the files and checks them, but does not yet say that they are whole.
  void upload(const std::string& folder, const Manifest& manifest);
  // Throws unless each file of these parts is under `key`, at its size.
  void compare_sizes(const std::string& key, const std::vector<Manifest>& parts, bool with_markers);
  void commit(const StoredCopy& copy);
  // Fetches `parts`, which together make `whole`. Returns what is wrong with a copy that is
  // damaged, which is then not used.
  std::optional<std::string> restore(const std::string& folder, const Manifest& whole,
                                     const std::vector<Manifest>& parts);

 private:
  using Words = std::vector<std::string>;

  bool is_aws() const { return tool_for(options_) == CopyTool::aws; }
  std::string url_of(const std::string& path) const;
  std::string run_tool(Words words, Seconds limit, bool may_be_absent = false);
  void copy_file(const std::string& from, const std::string& to, Seconds limit);
  void copy_folder(const std::string& from, const std::string& to, const std::string& except,
                   Seconds limit);
  void copy_checkpoint(const std::string& from, const std::string& to, const Manifest& manifest,
                       bool with_marker);

  DurableOptions options_;
  Site& site_;
};

struct Ownership {
  // For the job's new copies.
  CopyOwner owner;
  // Those in the store that are the job's, oldest first.
  std::vector<StoredCopy> copies;
  std::optional<std::string> warning;
};

// Tells a job's copies from other jobs'. Throws if the store holds only those of others, unless it
// is claimed. `local` is what the job's folder holds.
Ownership find_own_copies(std::vector<StoredCopy> stored, const CheckpointList& local,
                          const CheckpointOptions& options);

}  // namespace shakedown::checkpoints

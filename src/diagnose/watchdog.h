#pragma once

#include <map>

#include "diagnose/scene.h"

namespace shakedown::diagnose {

// Takes a job's logs, for what PyTorch's watchdog says when a collective times out.
class WatchdogReader {
 public:
  // Returns whether the line told of a timeout. `files_rank` is the rank that its file is of.
  bool read(std::string_view line, std::optional<int> files_rank);
  // Those that told of one, and what the logs say of the job's size and hosts.
  Scene scene() const;
  std::optional<std::string> host_of(int rank) const;

 private:
  void note_identity(std::string_view line, std::optional<int> rank);
  GroupPlace& place_of(int rank, const std::string& group);

  std::map<int, RankView> ranks_;
  std::map<int, std::string> hosts_;
  int world_ = 0;
  // Some rank's number in its group is not its number in the job.
  bool has_subgroups_ = false;
};

}  // namespace shakedown::diagnose

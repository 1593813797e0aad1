#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fleet/fleet.h"

namespace shakedown::fleet {

// The processes of one run across hosts. They end with this object. A fleet runs one gang at a
// time.
class Gang {
 public:
  explicit Gang(Fleet& fleet) : fleet_(fleet) {}
  Gang(const Gang&) = delete;
  Gang& operator=(const Gang&) = delete;
  virtual ~Gang();

  // `label` names the process in messages and logs: "rank 3", "mpirun".
  ProcessId start(const std::string& host, const os::ProcessSpec& spec, std::string label);
  // A helper serves the others until they are stopped. Only its lines are told of.
  void start_helper(const std::string& host, const os::ProcessSpec& spec, std::string label);
  const std::string& label(ProcessId process) const { return labels_.at(process); }
  const std::map<ProcessId, std::string>& labels() const { return labels_; }
  std::size_t running_count() const { return running_.size(); }
  // Every process has ended.
  bool finished() const { return running_.empty(); }
  // Their silence may be our connection's.
  bool is_deaf() const { return fleet_.is_deaf(); }

  // Its own processes' lines and ends, and the loss of a host that it uses.
  virtual std::optional<Event> next_event(const os::Deadline& deadline);
  // Returns the events that came while the processes ended.
  std::vector<Event> stop(Seconds grace);

 protected:
  Fleet& fleet() const { return fleet_; }

 private:
  // Takes note of the event, and says whether it concerns this gang.
  bool claim(const Event& event);

  Fleet& fleet_;
  std::map<ProcessId, std::string> labels_;
  // Process to host.
  std::map<ProcessId, std::string> running_;
  std::vector<ProcessId> helpers_;
};

}  // namespace shakedown::fleet

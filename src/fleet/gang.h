#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fleet/fleet.h"

namespace shakedown::fleet {

// What to do with a gang's events. Any may be left out.
struct Handlers {
  std::function<void(const std::string& host, const OutputLine&)> on_line;
  std::function<void(const std::string& host, const ProcessEnd&)> on_end;
  // Of a host that the gang uses.
  std::function<void(const std::string& host, const HostLost&)> on_loss;
  // Asked before each event. Without it, the listening is done once every process has ended.
  std::function<bool()> is_done;
};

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

  // The one loop over the fleet's events. Returns false if the deadline came before it was done.
  bool listen(const os::Deadline& deadline, const Handlers& handlers);
  // Ends the processes, and hands on what came meanwhile: news of a failure can overtake the lines
  // that other hosts printed before it.
  void stop(Seconds grace, const Handlers& handlers = {});

 protected:
  // For a launcher's own talk: returns false to keep the event from the handlers.
  virtual bool passes_on(Event& /*event*/) { return true; }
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

#pragma once

#include <future>
#include <optional>
#include <thread>

#include "core/units.h"
#include "fleet/fleet.h"
#include "options/setting.h"
#include "stages/monitor/recorder.h"

namespace shakedown::monitor {

struct MonitorOptions {
  // Between two readings of a host's counters and GPUs.
  Seconds interval{0.25};
  // Between two datagrams of the round-trip probe. Nothing turns it off.
  std::optional<Seconds> probe_interval = Seconds{0.05};
  bool gpus = true;
};

SettingList settings_of(MonitorOptions& options);

// Watches the hosts from now on, on a thread of its own. Nothing that befalls a host or its
// monitor is an error, or holds up the work that is watched: what it costs is unknown in the log.
class Monitor {
 public:
  Monitor(fleet::Fleet& fleet, const Hosts& hosts, const MonitorOptions& options);
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  ~Monitor() { stop(); }

  // `job` is the run that was watched, if it was one.
  MonitorLog finish(const std::string& stage, const job::JobResult* job = nullptr);

 private:
  void stop();
  void watch();
  void start_hosts();

  // Gives the ports of the hosts that echo probes.
  std::map<std::size_t, std::uint16_t> ask_hosts(
      const std::string& task, const std::function<Json(std::size_t)>& arguments_for);
  double elapsed_s() const { return (os::steady_now() - started_).count(); }

  fleet::Fleet& fleet_;
  const Hosts hosts_;
  const MonitorOptions options_;
  const std::uint64_t token_;
  const double started_at_s_ = os::wall_clock_s();
  const Seconds started_ = os::steady_now();
  MonitorRecorder recorder_;
  std::map<std::size_t, std::vector<EchoTarget>> targets_;
  // Whether each host answered the last question.
  std::vector<bool> has_answered_;
  std::optional<std::string> failure_;
  std::promise<void> stop_;
  std::future<void> stopped_ = stop_.get_future();
  std::thread watcher_;
};

}  // namespace shakedown::monitor

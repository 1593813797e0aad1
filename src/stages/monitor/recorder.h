#pragma once

#include <map>

#include "job/run.h"
#include "stages/monitor/host/protocol.h"
#include "stages/monitor/host_clock.h"
#include "stages/monitor/probe_paths.h"
#include "stages/monitor/signal_bins.h"

namespace shakedown::monitor {

// Turns the hosts' replies into one log. It reads no clock: times are from the log's start.
class MonitorRecorder {
 public:
  MonitorRecorder(Hosts hosts, Seconds interval);

  const std::vector<ProbePath>& paths() const { return paths_; }
  std::uint64_t received_from(std::size_t host) const { return states_[host].received; }

  // `exchange` reaches from the question to the reply.
  void add(std::size_t host, const LogSpan& exchange, const MonitorReply& reply);
  // The host did not report to the end.
  void give_up_on(std::size_t host) { states_[host].is_silent = true; }

  // `job` is null outside a run of the job.
  MonitorLog log(double started_at_s, double duration_s, const job::JobResult* job) const;

 private:
  struct HostState {
    HostClock clock;
    std::uint64_t received = 0;
    std::uint64_t resets = 0;
    std::vector<std::string> warnings;
    bool is_silent = false;
  };
  struct Echo {
    double at_s;
    std::optional<double> rtt_us;
  };

  void add_series(MonitorLog& log, std::size_t most_bins) const;
  void add_host_states(MonitorLog& log) const;
  void add_round_trips(MonitorLog& log, const LogSpan& measured) const;
  std::vector<double> step_ends(const job::JobResult& job) const;
  bool was_answered(std::size_t path) const;

  Hosts hosts_;
  double interval_s_;
  std::vector<ProbePath> paths_;
  std::vector<HostState> states_;
  std::map<std::pair<Signal, std::optional<int>>, SignalBins> bins_;
  std::vector<std::vector<Echo>> echoes_;
};

}  // namespace shakedown::monitor

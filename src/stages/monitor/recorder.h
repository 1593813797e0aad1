#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "job/run.h"
#include "records/monitor.h"
#include "stages/monitor/host/protocol.h"

namespace shakedown::monitor {

// A stretch of a log, in seconds from its start.
struct LogSpan {
  double from_s = 0;
  double to_s = 0;
};

// One signal of all hosts. Its size grows with the time, and not with the hosts times the time.
class SignalBins {
 public:
  SignalBins(Signal signal, double bin_s) : kind_(&kind_of(signal)), bin_s_(bin_s) {}

  // A counter's growth over the span, or a level.
  void add(std::size_t host, const LogSpan& span, double value);

  // Each of its `count` bins joins `joined` of these.
  SignalSeries series(std::size_t joined, std::size_t count) const;
  // Unknown unless the host reported it for nearly all of `duration_s`.
  std::optional<double> total(std::size_t host, double duration_s) const;
  // Of the sum over the hosts, from the bins in `span` in which each of them reported.
  std::optional<PowerSwing> swing(const LogSpan& span) const;

 private:
  struct Bin {
    // Of value times seconds, and of seconds, over the hosts.
    double sum = 0;
    double weight = 0;
    double worst = 0;
    int worst_host = -1;
  };
  struct HostTotal {
    double sum = 0;
    double seconds = 0;
  };

  bool is_worse(double value, double other) const;
  void offer_worst(Bin& bin, double value, int host) const;

  const SignalKind* kind_;
  double bin_s_;
  std::vector<Bin> bins_;
  std::vector<HostTotal> totals_;
};

// How far a host's clock is ahead of ours. It was read between our question and its answer, so
// each exchange bounds the offset on both sides, and the bounds of all exchanges hold together.
class HostClock {
 public:
  void add_exchange(double asked_s, double host_s, double answered_s) {
    Bounds next{host_s - answered_s, host_s - asked_s, asked_s};
    if (bounds_) {
      const double drift_s = most_drift * (asked_s - bounds_->at_s);
      const double low_s = std::max(next.low_s, bounds_->low_s - drift_s);
      const double high_s = std::min(next.high_s, bounds_->high_s + drift_s);
      // They part only if a clock jumped, and then the newest counts.
      if (low_s <= high_s) next = {low_s, high_s, asked_s};
    }
    bounds_ = next;
  }

  std::optional<double> offset_s() const {
    return bounds_ ? std::optional((bounds_->low_s + bounds_->high_s) / 2) : std::nullopt;
  }
  double uncertainty_s() const { return bounds_ ? (bounds_->high_s - bounds_->low_s) / 2 : 0; }

 private:
  struct Bounds {
    double low_s;
    double high_s;
    double at_s;
  };

  // Of two free-running quartz clocks.
  static constexpr double most_drift = 200e-6;

  std::optional<Bounds> bounds_;
};

// When each of the log's records ended, by the clock that stamped their lines' arrivals. Empty if
// the lines came in bursts and have no exact times of their own.
std::vector<double> step_end_times(const StepLog& log, std::vector<double> arrivals_s);

// Between two hosts, by their places in the list.
struct ProbePath {
  std::size_t from = 0;
  std::size_t to = 0;
};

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

#pragma once

#include <optional>
#include <vector>

#include "records/monitor.h"
#include "records/signals.h"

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

}  // namespace shakedown::monitor

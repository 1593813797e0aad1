#pragma once

#include <algorithm>
#include <optional>

namespace shakedown::monitor {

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

}  // namespace shakedown::monitor

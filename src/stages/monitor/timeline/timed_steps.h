#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "records/evidence.h"

namespace shakedown::monitor {

// A record after the warm-up, in seconds from the start of its run's monitor log.
struct TimedStep {
  std::int64_t step = 0;
  double from_s = 0;
  double to_s = 0;
  // With any long pause before it, which a framework's own timer may leave out.
  double time_s = 0;
  bool is_slow = false;
};

// Empty unless the log is of a run that counts, and the times of its steps are known.
std::vector<TimedStep> timed_steps(const Evidence& evidence, const MonitorLog& log);

// A signal over a stretch of its log.
struct SignalLevel {
  double mean = 0;
  // The worst host's, averaged over the stretch, and at its worst.
  double worst = 0;
  double peak = 0;
  // At the peak; -1 where none stands out.
  int host = -1;
};

// Unknown unless the signal is known for more than the share `least_known` of the stretch.
std::optional<SignalLevel> level_during(const SignalSeries& series, double bin_s, double from_s,
                                        double to_s, double least_known);

}  // namespace shakedown::monitor

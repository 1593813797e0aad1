#pragma once

#include "checkpoints/checkpoints.h"

namespace shakedown::checkpoints {

// The last writes that were measured.
struct WriteTimes {
  std::vector<double> write_s;
  std::vector<double> stall_s;

  void add(Seconds write, Seconds stall);
  std::optional<Seconds> longest() const;
};
SHAKEDOWN_FIELDS(WriteTimes, write_s, stall_s)

// Nothing until a write was measured.
std::optional<IntervalAdvice> advise_interval(const WriteTimes& times, const JobProgress& job,
                                              std::optional<Seconds> given_mtbf, std::size_t hosts);
std::string describe(const IntervalAdvice& advice);

}  // namespace shakedown::checkpoints

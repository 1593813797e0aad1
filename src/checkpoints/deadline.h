#pragma once

#include "checkpoints/checkpoints.h"

// Times are seconds since 1970.
namespace shakedown::checkpoints {

// When the hosts begin to be taken away.
struct Reclaiming {
  double at_s = 0;
  // "the Slurm allocation ends".
  std::string what;
  bool is_notice = false;
};
SHAKEDOWN_FIELDS(Reclaiming, at_s, what, is_notice)

// Each throws a bad-input Error without a place, and returns its argument.
std::string checked_deadline(const std::string& text);
std::string checked_block(const std::string& text);
// "USR1", "SIGTERM" or a number; none that cannot be caught.
int parse_signal(const std::string& text);

// The earliest that the options name, asking Slurm or AWS where they say so. A duration counts
// from `began_s`.
std::optional<Reclaiming> planned_reclaiming(const DeadlineOptions& options, double began_s);

}  // namespace shakedown::checkpoints

#pragma once

#include <cstddef>

#include "records/evidence.h"

namespace shakedown::job {

// How many records pass before this run steps at its steady pace. At most half of them.
std::size_t own_warmup(const StepLog& log);

// How many records are dropped from the start of each run: those that were given, or else the same
// number from all runs, found from their steps.
class Warmup {
 public:
  explicit Warmup(const Evidence& evidence);

  std::size_t of(const JobRun& run) const;

 private:
  bool is_found_;
  std::size_t shared_ = 0;
};

}  // namespace shakedown::job

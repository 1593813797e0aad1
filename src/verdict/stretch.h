#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "records/evidence.h"

namespace shakedown::verdict {

// What counts as one repetition: the compared part of a run, or one window of that.
// It points into the evidence that it was made from.
struct Stretch {
  const JobRun* run = nullptr;
  const Placement* placement = nullptr;
  // For messages.
  std::string name;
  // Its place among the run's records.
  std::size_t begin = 0;
  std::size_t end = 0;
  // The first stretch of a run also answers for the warm-up and for the run's failures.
  bool first = true;
  // The records that the run's warm-up took.
  std::size_t warmup = 0;
  std::vector<Failure> failures;

  std::span<const StepRecord> records() const {
    return std::span(run->log.records).subspan(begin, end - begin);
  }
  bool empty() const { return begin == end; }
  bool is_sound() const { return !empty() && failures.empty(); }
  bool is_baseline() const { return run->placement == baseline_name; }
};

// One stretch a run: after its warm-up, and cut to the window that the runs share.
std::vector<Stretch> compared_runs(const Evidence& evidence);
// The runs themselves, or the windows into which the policy splits them.
std::vector<Stretch> repetitions_in(const std::vector<Stretch>& runs, const Policy& policy);

// A setting that is a positive number, from the run's log or else from the recipe.
std::optional<double> numeric_setting(const Stretch& stretch, const std::string& name);

// Whether the runs that did not fail cover the same step numbers.
bool cover_the_same_steps(const std::vector<Stretch>& runs);

// What was compared and what was dropped, in sentences. Unknown if no step was measured.
std::optional<std::string> describe_windows(const std::vector<Stretch>& runs, bool warmup_is_found);

}  // namespace shakedown::verdict

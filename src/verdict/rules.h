#pragma once

#include <optional>
#include <vector>

#include "verdict/findings.h"
#include "verdict/stretch.h"

// The parts of a judgement. summarise_runs() comes first: the others need the verdict's runs.
namespace shakedown::verdict {

// Fills in the verdict's sides and its work_unit. All runs share one unit and one time basis.
void summarise_runs(const std::vector<Stretch>& stretches, Verdict& verdict, Findings& findings);

// The baseline's, then the candidate's.
std::vector<const RunSummary*> all_runs(const Verdict& verdict);
// One figure from each run that has it.
std::vector<double> rates_of(const SideSummary& side, std::optional<double> RunSummary::*rate =
                                                          &RunSummary::throughput_per_s);
// Empty unless every run with a throughput has a p95: leaving some out would bias the rest.
std::vector<double> p95_steps_of(const SideSummary& side);

// Those that its log shows, or else its stop short of its planned end. `run` is one of `runs`.
std::vector<Failure> failures_of(const JobRun& run, const std::vector<JobRun>& runs);
// For runs whose planned end is not known: lists that as unchecked, and accepts nothing while one
// of them is short of its like.
void weigh_unknown_ends(const std::vector<Stretch>& runs, Verdict& verdict, Findings& findings);
// Holds each side's unexplained failures against the policy.
void weigh_failures(const std::vector<Stretch>& stretches, const Verdict& verdict,
                    Findings& findings);

// Where a comparison stands among its planned looks. Each look is another chance of a wrong
// accept, so several looks share the 5% that a single one has to itself.
struct Look {
  double confidence = 0.95;
  // The runs a side at the next look; none at the last.
  std::optional<std::size_t> next;
  // Past one look and short of the next, where no threshold may decide.
  bool between = false;
};
Look look_at(const std::vector<int>& looks, const Verdict& verdict);

// Finds what the runs are too few, too short or too coarse to show.
void check_sufficiency(const Look& look, const Verdict& verdict, Findings& findings);
// Fills in the verdict's estimates from its runs, and holds each against the policy.
void apply_thresholds(const Look& look, Verdict& verdict, Findings& findings);
// Lets no threshold decide where the answer hangs on which steps were compared: on a pause that one
// side's window alone holds, or on what was cut off. `verdict` has its ratios already.
void guard_windows(const std::vector<Stretch>& runs, Verdict& verdict, Findings& findings);

}  // namespace shakedown::verdict

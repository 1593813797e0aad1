#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "records/evidence.h"
#include "records/verdict.h"

// The parts of a judgement. summarise_runs() comes first: those after it need the verdict's runs.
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

// What a verdict lists as unchecked, besides settings.
namespace unchecked {
constexpr const char* planned_end = "planned_end";
constexpr const char* link_use = "link_use";
constexpr const char* slow_hosts = "slow_hosts";
constexpr const char* checkpoint_time = "checkpoint_time";
constexpr const char* p95 = "p95";
}  // namespace unchecked

// What a finding does to the verdict. The strongest one decides.
enum class Effect {
  none,
  // It is among the reasons, even those of an accept.
  is_told,
  bars_accept,
  threshold_rejects,
  bars_thresholds,
  failure_rejects,
  bars_any_verdict
};

struct Finding {
  Reason reason;
  Effect effect = Effect::none;
  Effect plain_effect = Effect::none;
  // What would settle it.
  std::string next_step;
};

// What the parts of the judgement have to say, in the order in which it is told.
struct Findings {
  std::vector<Finding> all;
  std::vector<std::string> warnings;

  // A finding that both rules treat alike.
  void add(Effect effect, Reason reason, std::string next_step) {
    all.push_back({std::move(reason), effect, effect, std::move(next_step)});
  }
  void warn(std::string text) {
    if (std::ranges::find(warnings, text) == warnings.end()) warnings.push_back(std::move(text));
  }
};

// The two halves of a throughput: useful work, and the time that it took.

// What a stretch achieved: its successful steps, each counted once.
struct Work {
  double steps = 0;
  std::optional<double> samples;
  std::optional<double> tokens;
};

// `by_wall_time` adds the steps that ran between two records without being logged, since the
// clock holds their time. `infer_tokens` takes tokens as samples times the sequence length.
Work useful_work(const Stretch& stretch, bool by_wall_time, bool infer_tokens);

// How long a stretch took, by both accounts.
struct Timing {
  double step_times_s = 0;
  // Unknown without a clock, and in a log that only samples its steps.
  std::optional<double> wall_s;
  // How far off wall_s can be, from whole-second stamps or from lines that came in bursts.
  double uncertainty_s = 0;
  bool clock_fell_back = false;
};

Timing timing_of(const Stretch& stretch);

// Whether the runs are timed by their clocks. They all are, or none is: one run's wall time over
// another's step times would be no ratio at all. `timings` has one entry for each stretch.
bool choose_wall_time(const std::vector<Stretch>& stretches, const std::vector<Timing>& timings,
                      const Policy& policy, Findings& findings);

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

// Checks that all runs did the same job, and fills in the verdict's differs, differences and
// unchecked.
void guard_comparability(const PilotPlan& plan, const std::vector<Stretch>& compared,
                         Verdict& verdict, Findings& findings);
// Names each doubt, and accepts nothing against an unhealthy baseline, after wrong sums, or of a
// job that left the network unused.
void weigh_hosts(const Evidence& evidence, Verdict& verdict, Findings& findings);
void weigh_drills(const Evidence& evidence, Findings& findings);

}  // namespace shakedown::verdict

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/text.h"
#include "job/laps.h"
#include "verdict/policy.h"
#include "verdict/rules.h"

namespace shakedown::verdict {
namespace {

bool was_piloted(const JobRun& run) { return run.duration_s > 0; }

double steps_taken(const StepLog& log) {
  const StepRecord& first = log.records.front();
  return static_cast<double>(log.records.back().step) - static_cast<double>(first.step) +
         static_cast<double>(first.steps);
}

// The last line may come up to one log interval before the end.
bool reaches(const StepLog& log, std::int64_t step) {
  const StepRecord& last = log.records.back();
  return static_cast<double>(last.step) + static_cast<double>(last.steps) >=
         static_cast<double>(step);
}

bool reached_planned_end(const StepLog& log) {
  return log.end == RunEnd::total || log.end == RunEnd::window || log.end == RunEnd::time_limit ||
         (log.total_steps && reaches(log, *log.total_steps));
}

// Parts of one training that each go on from the last count as well.
bool all_stopped_alike(const JobRun& run, const std::vector<JobRun>& runs) {
  int alike = 0;
  for (const JobRun& other : runs) {
    if (other.log.records.empty()) continue;
    if (other.log.records.back().step == run.log.records.back().step ||
        steps_taken(other.log) == steps_taken(run.log)) {
      ++alike;
    } else if (other.log.failures.empty()) {
      return false;
    }
  }
  return alike > 1;
}

std::optional<std::string> how_it_fell_short(const JobRun& run, const std::vector<JobRun>& runs) {
  const StepLog& log = run.log;
  if (log.records.empty() || reached_planned_end(log)) return std::nullopt;
  const std::int64_t last = log.records.back().step;
  if (!was_piloted(run)) {
    if (!log.total_steps || all_stopped_alike(run, runs)) return std::nullopt;
    return fmt::format("the log stops at step {} of {}", last, *log.total_steps);
  }
  if (log.end != RunEnd::clean_exit) return std::nullopt;
  const std::string exit = fmt::format("the job exited with 0 in mid-window, at step {}", last);
  if (log.total_steps) return fmt::format("{} of {}", exit, *log.total_steps);
  for (const JobRun& other : runs) {
    if (other.log.records.empty() || steps_taken(other.log) <= steps_taken(log)) continue;
    return fmt::format("{}, while run {} of the {} reached step {}", exit, other.repetition,
                       other.placement, other.log.records.back().step);
  }
  return std::nullopt;
}

struct RunLength {
  const JobRun* run;
  job::Lap lap;

  // A time limit ends runs after unlike numbers of steps, so a short one must be short in time too.
  bool is_short_of(const RunLength& other, double share) const {
    return lap.steps < share * other.lap.steps && lap.time_s < share * other.lap.time_s;
  }
};

// `how` goes before the number of its steps, and `doubt` after "its log".
void doubt_end(const RunLength& one, const RunLength& longer, const char* how, const char* doubt,
               const Policy& policy, Findings& findings) {
  const JobRun& run = *one.run;
  if (was_piloted(run) || policy.explanations.contains(run_key(run))) return;
  findings.add(
      Effect::bars_accept,
      {ReasonCode::unfinished,
       fmt::format(
           "Run {} of the {} {} after {:.0f} steps, where another has {:.0f}, and its log {}.",
           run.repetition, run.placement, how, one.lap.steps, longer.lap.steps, doubt)},
      fmt::format("Repeat that run, or give the cause with --explain '{}=TEXT'.", run_key(run)));
}

void weigh_short_runs(const std::vector<RunLength>& runs, const Policy& policy,
                      Findings& findings) {
  std::vector<double> steps(runs.size());
  std::ranges::transform(runs, steps.begin(), [](const RunLength& one) { return one.lap.steps; });
  std::ranges::sort(steps);
  const double usual_steps = steps[steps.size() / 2];
  const bool most_agree = 2 * std::ranges::count(steps, usual_steps) > std::ssize(steps);
  const double least_share = most_agree ? 0.98 : 0.8;
  for (const RunLength& one : runs) {
    const StepLog& log = one.run->log;
    if (log.end != RunEnd::unknown || log.total_steps || one.lap.steps >= least_share * usual_steps)
      continue;
    const auto longer = std::ranges::find_if(runs, [&](const RunLength& other) {
      return other.run->placement == one.run->placement && one.is_short_of(other, least_share);
    });
    if (longer != runs.end())
      doubt_end(one, *longer, "stops", "does not say why", policy, findings);
  }
}

// A run that hung until it was stopped has stepped for less time than the others.
void weigh_unseen_stops(const std::vector<RunLength>& runs, const Policy& policy,
                        Findings& findings) {
  for (const RunLength& one : runs) {
    const auto longer = std::ranges::find_if(runs, [&](const RunLength& other) {
      const bool is_fair =
          one.run->placement != baseline_name || other.run->placement == baseline_name;
      return is_fair && one.is_short_of(other, 0.8);
    });
    if (!one.run->log.may_have_hung || longer == runs.end()) continue;
    doubt_end(one, *longer, "was stopped", "cannot show whether it had hung", policy, findings);
  }
}

void weigh_side_failures(const std::string& name, const SideSummary& side,
                         const std::vector<Stretch>& stretches, const Policy& policy,
                         Findings& findings) {
  std::vector<std::string> unexplained;
  std::string first_key;
  auto run = side.runs.begin();
  for (const Stretch& stretch : stretches) {
    if (stretch.is_baseline() != (name == baseline_name)) continue;
    const RunSummary& summary = *run++;
    if (summary.explanation) {
      findings.warn(fmt::format("Run {} of the {} had {}, explained as \"{}\".",
                                stretch.run->repetition, name,
                                counted(summary.failures.size(), "failure"), *summary.explanation));
      continue;
    }
    for (const Failure& failure : summary.failures) {
      if (unexplained.empty()) first_key = run_key(*stretch.run);
      unexplained.push_back(
          fmt::format("{} in run {} ({})", failure.kind, stretch.run->repetition, failure.text));
    }
  }
  if (unexplained.empty()) return;
  const std::string text =
      fmt::format("The {} had {}: {}.", name, counted(unexplained.size(), "unexplained failure"),
                  list_briefly(unexplained, 2));
  if (std::cmp_less_equal(unexplained.size(), policy.max_unexplained_failures)) {
    findings.warn(fmt::format("{} The policy allows {}.", text, policy.max_unexplained_failures));
    return;
  }
  const bool is_baseline = name == baseline_name;
  findings.add(
      is_baseline ? Effect::bars_any_verdict : Effect::failure_rejects,
      {ReasonCode::failures, text + (is_baseline ? " A failing baseline is no yardstick." : "")},
      fmt::format("Repair the {0} and run it again, or give the cause with --explain '{1}=TEXT'.",
                  name, first_key));
}

}  // namespace

std::vector<Failure> failures_of(const JobRun& run, const std::vector<JobRun>& runs) {
  if (!run.log.failures.empty()) return run.log.failures;
  for (const StepRecord& record : run.log.records) {
    if (record.failed > 0) return {{"nan-loss", fmt::format("step {} failed", record.step)}};
    if (record.retried > 0) return {{"restart", fmt::format("step {} ran again", record.step)}};
  }
  if (const auto text = how_it_fell_short(run, runs)) return {{"early-stop", *text}};
  return {};
}

void weigh_unknown_ends(const std::vector<Stretch>& runs, Verdict& verdict, Findings& findings) {
  std::vector<RunLength> unfailed;
  bool ends_are_known = true;
  for (const Stretch& run : runs) {
    const StepLog& log = run.run->log;
    if (!run.failures.empty() || log.records.empty()) continue;
    unfailed.push_back({run.run, job::lap_over(log.records, 0, log.records.size(), !log.sampled)});
    ends_are_known = ends_are_known && (log.total_steps || reached_planned_end(log));
  }
  weigh_unseen_stops(unfailed, verdict.policy, findings);
  if (ends_are_known) return;
  verdict.unchecked.emplace_back(unchecked::planned_end);
  weigh_short_runs(unfailed, verdict.policy, findings);
}

void weigh_failures(const std::vector<Stretch>& stretches, const Verdict& verdict,
                    Findings& findings) {
  if (verdict.baseline) {
    weigh_side_failures(baseline_name, *verdict.baseline, stretches, verdict.policy, findings);
  }
  weigh_side_failures(candidate_name, verdict.candidate, stretches, verdict.policy, findings);
}

}  // namespace shakedown::verdict

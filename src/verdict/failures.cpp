#include "verdict/failures.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "core/text.h"
#include "job/laps.h"
#include "verdict/policy_names.h"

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

job::Lap whole_lap(const Stretch& run) {
  const StepLog& log = run.run->log;
  return job::lap_over(log.records, 0, log.records.size(), !log.sampled);
}

// A time limit ends runs after unlike numbers of steps, so a short one must be short in time too.
void weigh_short_runs(const std::vector<const Stretch*>& runs, const Policy& policy,
                      Findings& findings) {
  std::vector<job::Lap> laps(runs.size());
  std::ranges::transform(runs, laps.begin(), [](const Stretch* run) { return whole_lap(*run); });
  std::vector<job::Lap> sorted = laps;
  std::ranges::sort(sorted, {}, &job::Lap::steps);
  const double usual_steps = sorted[sorted.size() / 2].steps;
  const bool most_agree =
      2 * std::ranges::count(laps, usual_steps, &job::Lap::steps) > std::ssize(laps);
  const double least_share = most_agree ? 0.98 : 0.8;
  for (std::size_t index = 0; index < runs.size(); ++index) {
    const JobRun& run = *runs[index]->run;
    const job::Lap& lap = laps[index];
    if (run.log.end != RunEnd::unknown || run.log.total_steps || was_piloted(run) ||
        lap.steps >= least_share * usual_steps || policy.explanations.contains(run_key(run))) {
      continue;
    }
    for (std::size_t other = 0; other < runs.size(); ++other) {
      if (runs[other]->placement != runs[index]->placement ||
          lap.steps >= least_share * laps[other].steps ||
          lap.time_s >= least_share * laps[other].time_s) {
        continue;
      }
      findings.add(Effect::bars_accept,
                   {ReasonCode::unfinished,
                    fmt::format("Run {} of the {} stops after {:.0f} steps, where another has "
                                "{:.0f}, and its log does not say why.",
                                run.repetition, run.placement, lap.steps, laps[other].steps)},
                   fmt::format("Repeat that run, or give the cause with --explain '{}=TEXT'.",
                               run_key(run)));
      break;
    }
  }
}

// A run that hung until it was stopped has stepped for less time than the others.
void weigh_unseen_stops(const std::vector<const Stretch*>& runs, const Policy& policy,
                        Findings& findings) {
  constexpr double least_share = 0.8;
  for (const Stretch* stopped : runs) {
    const JobRun& run = *stopped->run;
    if (!run.log.may_have_hung || was_piloted(run) || policy.explanations.contains(run_key(run))) {
      continue;
    }
    const job::Lap lap = whole_lap(*stopped);
    const auto longer = std::ranges::find_if(runs, [&](const Stretch* other) {
      if (stopped->is_baseline() && !other->is_baseline()) return false;
      const job::Lap others = whole_lap(*other);
      return lap.steps < least_share * others.steps && lap.time_s < least_share * others.time_s;
    });
    if (longer == runs.end()) continue;
    findings.add(
        Effect::bars_accept,
        {ReasonCode::unfinished,
         fmt::format("Run {} of the {} was stopped after {:.0f} steps, where another has "
                     "{:.0f}, and its log cannot show whether it had hung.",
                     run.repetition, run.placement, lap.steps, whole_lap(**longer).steps)},
        fmt::format("Repeat that run, or give the cause with --explain '{}=TEXT'.", run_key(run)));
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
      fmt::format("Mend the {0} and run it again, or give the cause with --explain '{1}=TEXT'.",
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
  std::vector<const Stretch*> unfailed;
  for (const Stretch& run : runs) {
    if (run.failures.empty() && !run.run->log.records.empty()) unfailed.push_back(&run);
  }
  weigh_unseen_stops(unfailed, verdict.policy, findings);
  const auto end_is_known = [](const Stretch* run) {
    return run->run->log.total_steps || reached_planned_end(run->run->log);
  };
  if (std::ranges::all_of(unfailed, end_is_known)) return;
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

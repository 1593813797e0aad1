#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "verdict/policy.h"
#include "verdict/rules.h"

namespace shakedown::verdict {
namespace {

template <typename Holds>
std::vector<std::string> runs_where(const Verdict& verdict, const Holds& holds) {
  std::vector<std::string> names;
  for (const RunSummary* run : all_runs(verdict)) {
    if (holds(*run)) names.push_back(run->source);
  }
  return names;
}

struct RunCounts {
  const char* noun;
  std::size_t baseline;
  std::size_t candidate;

  bool reach(std::size_t runs) const { return std::min(baseline, candidate) >= runs; }
};

void check_repetitions(const Look& look, const Verdict& verdict, Findings& findings) {
  using enum Effect;
  const SideSummary& baseline = verdict.baseline ? *verdict.baseline : verdict.candidate;
  const RunCounts started{"run", baseline.runs.size(), verdict.candidate.runs.size()};
  const RunCounts measured{"measured run", rates_of(baseline).size(),
                           rates_of(verdict.candidate).size()};
  const auto lacking = [&](const RunCounts& has, std::size_t runs, Effect effect,
                           Effect plain_effect, const char* why) {
    const std::string sides =
        verdict.baseline ? "baseline has " + counted(has.baseline, has.noun) + " and the candidate"
                         : "candidate has";
    const std::string text =
        fmt::format("The {} {}; {} {} a side.", sides, counted(has.candidate, has.noun), why, runs);
    const std::string next =
        fmt::format("Run each placement until it has {}; a pilot goes on with --resume.",
                    counted(runs, has.noun));
    findings.all.push_back({{ReasonCode::too_few_repetitions, text}, effect, plain_effect, next});
  };
  const auto needed = static_cast<std::size_t>(std::max(verdict.policy.repetitions, 1));
  if (!started.reach(needed)) {
    lacking(started, needed, bars_any_verdict, bars_any_verdict, "a verdict needs");
  } else if (!measured.reach(needed)) {
    lacking(measured, needed, bars_thresholds, bars_thresholds, "the thresholds need");
  } else if (!measured.reach(2)) {
    lacking(measured, 2, bars_thresholds, none, "an interval needs");
  } else if (look.between && look.next) {
    lacking(started, *look.next, bars_thresholds, none,
            "the pilot is unfinished, and is next judged at");
  }
}

void check_measured_steps(const Verdict& verdict, Findings& findings) {
  const std::vector<std::string> names = runs_where(
      verdict, [](const RunSummary& run) { return !run.throughput_per_s && run.failures.empty(); });
  if (names.empty()) return;
  findings.add(
      Effect::bars_accept,
      {ReasonCode::too_few_steps,
       "No step was measured after the warm-up in " + list_briefly(names, 3) + "."},
      "Make the runs longer or the warm-up shorter, and check that the job logs its steps.");
}

void check_p95_known(const Verdict& verdict, Findings& findings) {
  const auto report = [&](bool too_short, const std::string& why, const std::string& remedy) {
    const std::vector<std::string> names = runs_where(verdict, [&](const RunSummary& run) {
      return run.throughput_per_s && run.step_time_s && run.step_time_s->p95.value_or(0) <= 0 &&
             (run.records < fewest_samples_for_p95) == too_short;
    });
    if (names.empty()) return;
    const std::string text =
        fmt::format("The p95 step time is unknown: {} in {}.", why, list_briefly(names, 3));
    if (allows(verdict.policy, allow_unknown_p95)) {
      findings.warn(text + " That was allowed, so it was not checked.");
      return;
    }
    findings.add(Effect::bars_accept, {ReasonCode::too_few_steps, text},
                 remedy + ", or judge without it: give `shakedown verdict` the flag --allow p95.");
  };
  const bool short_runs_failed = std::ranges::none_of(all_runs(verdict), [](const RunSummary* run) {
    return run->records < fewest_samples_for_p95 && run->failures.empty();
  });
  report(true, fmt::format("fewer than {} records were measured", fewest_samples_for_p95),
         short_runs_failed ? "Repeat each run that a failure cut short"
                           : fmt::format("Measure at least {} steps a run and log each one",
                                         fewest_samples_for_p95));
  report(false, "single steps are not timed", "Log every step's own time (a log interval of 1)");
}

}  // namespace

Look look_at(const std::vector<int>& looks, const Verdict& verdict) {
  if (looks.size() < 2 || verdict.policy.windows > 1) return {};
  const std::size_t candidate = verdict.candidate.runs.size();
  const std::size_t baseline = verdict.baseline ? verdict.baseline->runs.size() : candidate;
  const auto runs_at = [&](std::size_t index) { return static_cast<std::size_t>(looks[index]); };
  std::size_t index = 0;
  while (index + 1 < looks.size() && runs_at(index + 1) <= std::min(baseline, candidate)) ++index;

  // A second look shares half of its runs with the first, so two risks of 3% and 3.5% make 5%.
  const double later_risk =
      looks.size() == 2 ? 0.035 : 0.02 / static_cast<double>(looks.size() - 1);
  Look look{.confidence = index == 0 ? 0.97 : 1 - later_risk};
  if (index + 1 < looks.size()) {
    look.next = runs_at(index + 1);
    look.between = std::max(baseline, candidate) > runs_at(index);
  }
  return look;
}

void check_sufficiency(const Look& look, const Verdict& verdict, Findings& findings) {
  check_measured_steps(verdict, findings);
  check_repetitions(look, verdict, findings);
  if (verdict.baseline) {
    check_p95_known(verdict, findings);
  } else if (!verdict.policy.min_tokens_per_s && !verdict.policy.min_samples_per_s) {
    findings.add(
        Effect::bars_accept,
        {ReasonCode::no_target, "There is no baseline and no target to judge the candidate by."},
        "Add a baseline, or set --min-tokens-per-s or --min-samples-per-s.");
  }
}

}  // namespace shakedown::verdict

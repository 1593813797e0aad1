#include "verdict/sufficiency.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "verdict/policy_names.h"
#include "verdict/summary.h"

namespace shakedown::verdict {
namespace {

template <typename Holds>
std::vector<std::string> runs_where(const Verdict& verdict, const Holds& holds) {
  std::vector<std::string> names;
  for (const SideSummary* side :
       {verdict.baseline ? &*verdict.baseline : nullptr, &verdict.candidate}) {
    if (side == nullptr) continue;
    for (const RunSummary& run : side->runs) {
      if (holds(run)) names.push_back(run.source);
    }
  }
  return names;
}

template <typename Count>
std::size_t fewest_on_a_side(const Verdict& verdict, const Count& count) {
  return std::min(count(verdict.baseline ? *verdict.baseline : verdict.candidate),
                  count(verdict.candidate));
}

template <typename Count>
std::string state_runs(const Verdict& verdict, const Count& count, const char* noun) {
  const std::string candidate = counted(count(verdict.candidate), noun);
  if (!verdict.baseline) return "The candidate has " + candidate;
  return fmt::format("The baseline has {} and the candidate {}",
                     counted(count(*verdict.baseline), noun), candidate);
}

void check_repetitions(const Look& look, const Verdict& verdict, Findings& findings) {
  const auto started = [](const SideSummary& side) { return side.runs.size(); };
  const auto measured = [](const SideSummary& side) {
    return rates_of(side, &RunSummary::throughput_per_s).size();
  };
  const auto needed = static_cast<std::size_t>(std::max(verdict.policy.repetitions, 1));
  const auto lacking = [&](const auto& count, const char* noun, std::size_t runs, Effect effect,
                           Effect plain_effect, const char* why) {
    findings.all.push_back(
        {{ReasonCode::too_few_repetitions,
          fmt::format("{}; {} {} a side.", state_runs(verdict, count, noun), why, runs)},
         effect,
         plain_effect,
         fmt::format("Run each placement until it has {}; a pilot goes on with --resume.",
                     counted(runs, noun))});
  };
  if (fewest_on_a_side(verdict, started) < needed) {
    lacking(started, "run", needed, Effect::bars_any_verdict, Effect::bars_any_verdict,
            "a verdict needs");
  } else if (fewest_on_a_side(verdict, measured) < needed) {
    lacking(measured, "measured run", needed, Effect::bars_thresholds, Effect::bars_thresholds,
            "the thresholds need");
  } else if (fewest_on_a_side(verdict, measured) < 2) {
    lacking(measured, "measured run", 2, Effect::bars_thresholds, Effect::none,
            "an interval needs");
  } else if (look.between && look.next) {
    lacking(started, "run", *look.next, Effect::bars_thresholds, Effect::none,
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
  const auto report = [&](bool too_short, const std::string& why, const std::string& mend) {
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
                 mend + ", or judge without it: give `shakedown verdict` the flag --allow p95.");
  };
  const bool short_runs_failed =
      runs_where(verdict, [](const RunSummary& run) {
        return run.records < fewest_samples_for_p95 && run.failures.empty();
      }).empty();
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

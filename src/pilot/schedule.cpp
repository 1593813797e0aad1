#include "pilot/schedule.h"

#include <fmt/format.h>

#include <algorithm>

#include "verdict/judge.h"

namespace shakedown::pilot {
namespace {

int runs_recorded_on(const Evidence& evidence, const std::string& placement) {
  return static_cast<int>(std::ranges::count(evidence.runs, placement, &JobRun::placement));
}

// For all runs up to `look` a side, going by those so far.
Seconds time_to_reach_look(const Evidence& evidence, int look) {
  double spent_s = 0;
  for (const JobRun& run : evidence.runs) spent_s += run.duration_s;
  return Seconds{spent_s / runs_recorded_on(evidence, candidate_name) * look};
}

}  // namespace

std::optional<Seconds> expected_run_time(const JobRecipe& job) {
  std::optional<Seconds> step = job.expected_step;
  const auto* replay = std::get_if<collective::ReplaySpec>(&job.spec.work);
  if (!step && replay != nullptr && replay->compute_s > 0) step = Seconds{replay->compute_s};
  Seconds total{0};
  for (const job::Window& window : {job.spec.warmup, job.spec.measure}) {
    if (const auto* time = std::get_if<Seconds>(&window)) {
      total += *time;
    } else if (const std::int64_t steps = std::get<std::int64_t>(window); steps > 0) {
      if (!step) return std::nullopt;
      total += *step * static_cast<double>(steps);
    }
  }
  return total;
}

std::vector<int> plan_looks(const Recipe& recipe) {
  const Policy& policy = recipe.policy;
  // Windows count as repetitions.
  std::vector<int> looks = {(policy.repetitions + policy.windows - 1) / policy.windows};
  if (!recipe.job.budget || policy.windows > 1) return looks;
  const Seconds round =
      expected_run_time(recipe.job).value_or(Seconds{0}) * (recipe.baseline ? 2 : 1);
  for (const int look : {6, 12}) {
    if (look > looks.back() && round * look <= *recipe.job.budget) looks.push_back(look);
  }
  return looks;
}

std::optional<NextRun> next_run(const Evidence& evidence, const std::optional<Seconds>& budget) {
  const std::vector<int>& looks = evidence.plan.looks;
  const int candidates = runs_recorded_on(evidence, candidate_name);
  const int baselines =
      evidence.plan.baseline ? runs_recorded_on(evidence, baseline_name) : candidates;
  const int rounds = std::min(baselines, candidates);
  const auto look = std::ranges::upper_bound(looks, rounds);
  if (look == looks.end()) return std::nullopt;
  const bool at_a_look = baselines == candidates && std::ranges::binary_search(looks, rounds);
  if (at_a_look && !(budget && time_to_reach_look(evidence, *look) <= *budget &&
                     verdict::more_runs_could_decide(verdict::judge(evidence)))) {
    return std::nullopt;
  }
  const bool baseline_is_next =
      baselines == candidates ? evidence.plan.baseline && rounds % 2 == 0 : baselines < candidates;
  return NextRun{baseline_is_next ? baseline_name : candidate_name, rounds + 1, *look};
}

std::optional<std::string> why_no_more_runs(const Evidence& evidence,
                                            const std::optional<Seconds>& budget) {
  const std::vector<int>& looks = evidence.plan.looks;
  const auto look = std::ranges::upper_bound(looks, runs_recorded_on(evidence, candidate_name));
  if (!budget || look == looks.end() || !verdict::more_runs_could_decide(verdict::judge(evidence)))
    return std::nullopt;
  return fmt::format("{} runs a side would take about {}, and job.budget is {}", *look,
                     format_duration(time_to_reach_look(evidence, *look)),
                     format_duration(*budget));
}

}  // namespace shakedown::pilot

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

#include "core/distribution.h"
#include "core/text.h"
#include "verdict/judge.h"
#include "verdict/policy.h"
#include "verdict/rules.h"

namespace shakedown::verdict {
namespace {

// A setting as one source shows it. Sources word a value differently ("bf16", "torch.bfloat16"),
// so each is compared only with itself.
struct Sighting {
  // One for each run.
  std::vector<std::optional<std::string>> values;
  bool differs = false;
};

template <typename Read>
Sighting sight_values(const std::vector<Stretch>& runs, const Read& read) {
  Sighting sighting;
  std::optional<std::string> last;
  for (const Stretch& run : runs) {
    const std::optional<std::string>& value = sighting.values.emplace_back(read(run));
    if (!value) continue;
    sighting.differs = sighting.differs || (last && *last != *value);
    last = value;
  }
  return sighting;
}

std::optional<std::string> setting_value(const Settings& settings, const std::string& name) {
  const auto found = settings.find(name);
  return found == settings.end() ? std::nullopt : std::optional(found->second);
}

// The largest excess of `low` over `high` in the share of values up to some size. Sizes within 2%
// count as the same. Both are sorted.
double largest_excess_share(const std::vector<double>& low, const std::vector<double>& high) {
  const auto share_up_to = [](const std::vector<double>& sorted, double size) {
    return static_cast<double>(std::ranges::upper_bound(sorted, size) - sorted.begin()) /
           static_cast<double>(sorted.size());
  };
  double largest = 0;
  for (const double size : low) {
    largest = std::max(largest, share_up_to(low, size) - share_up_to(high, size * 1.02));
  }
  return largest;
}

// Kolmogorov and Smirnov's test at 1 in 10,000, so that a reshuffle of the same data passes.
// Samples too small for it differ only if they do not overlap.
bool distributions_differ(const std::vector<double>& one, const std::vector<double>& other) {
  const double critical =
      2.23 * std::sqrt(1 / static_cast<double>(one.size()) + 1 / static_cast<double>(other.size()));
  return std::max(largest_excess_share(one, other), largest_excess_share(other, one)) >=
         std::min(critical, 1.0);
}

std::string describe_sizes(const std::vector<double>& sorted, const char* unit) {
  if (sorted.front() == sorted.back()) return fmt::format("{:.0f} {}", sorted.front(), unit);
  return fmt::format("a median of {:.0f} {} ({:.0f} to {:.0f})", nearest_rank(sorted, 50), unit,
                     sorted.front(), sorted.back());
}

template <typename Read>
Sighting sight_sizes(const std::vector<Stretch>& runs, const char* unit, const Read& read) {
  Sighting sighting;
  std::vector<double> reference;
  for (const Stretch& run : runs) {
    std::vector<double> sizes;
    for (const StepRecord& record : run.records()) {
      const std::optional<double> size = read(record);
      if (size && record.failed == 0) sizes.push_back(*size);
    }
    std::optional<std::string>& value = sighting.values.emplace_back();
    if (sizes.empty()) continue;
    std::ranges::sort(sizes);
    value = describe_sizes(sizes, unit);
    if (reference.empty()) reference = sizes;
    sighting.differs = sighting.differs || distributions_differ(reference, sizes);
  }
  return sighting;
}

// Tokens a sample where every run counts samples, so that a larger batch is not taken for longer
// sequences.
Sighting sight_logged_tokens(const std::vector<Stretch>& runs) {
  const bool by_sample = std::ranges::all_of(
      runs, [](const Stretch& run) { return run.records().front().samples.has_value(); });
  if (!by_sample) {
    return sight_sizes(runs, "tokens a step", [](const StepRecord& step) { return step.tokens; });
  }
  return sight_sizes(runs, "tokens a sample", [](const StepRecord& step) -> std::optional<double> {
    if (!step.tokens || !step.samples || *step.samples <= 0) return std::nullopt;
    return *step.tokens / *step.samples;
  });
}

// From the logs, the recipe, the rank maps and the records. No run may be empty.
std::vector<Sighting> sightings_of(const std::string& setting_name, const PilotPlan& plan,
                                   const std::vector<Stretch>& runs) {
  std::vector<Sighting> sightings;
  const auto sight = [&](const auto& read) { sightings.push_back(sight_values(runs, read)); };
  sight([&](const Stretch& run) { return setting_value(run.run->log.settings, setting_name); });
  sight([&](const Stretch& run) { return setting_value(run.placement->settings, setting_name); });
  if (setting_name == setting::warmup) {
    // A warm-up that is a duration drops fewer records from a slower run, and is the same.
    const bool by_recipe = !plan.recipe.empty() || plan.candidate.settings.contains(setting_name);
    sight([&](const Stretch& run) {
      return by_recipe ? "the recipe's" : std::to_string(run.run->warmup_records) + " records";
    });
  } else if (setting_name == setting::world_size) {
    sight([](const Stretch& run) {
      const RankMap& ranks = run.run->ranks;
      return ranks.empty() ? std::nullopt : std::optional(std::to_string(ranks.size()));
    });
  } else if (setting_name == setting::global_batch) {
    sightings.push_back(
        sight_sizes(runs, "samples a step", [](const StepRecord& step) { return step.samples; }));
  } else if (setting_name == setting::sequence_length) {
    sightings.push_back(sight_logged_tokens(runs));
  }
  return sightings;
}

std::string values_on_side(const std::vector<Stretch>& runs, const Sighting& sighting,
                           bool baseline) {
  std::vector<std::string> values;
  for (std::size_t index = 0; index < runs.size(); ++index) {
    const std::optional<std::string>& value = sighting.values[index];
    if (runs[index].is_baseline() != baseline || !value) continue;
    if (std::ranges::count(values, *value) == 0) values.push_back(*value);
  }
  return values.empty() ? "unknown" : join(values, " and ");
}

void report_difference(const Difference& difference, Verdict& verdict, Findings& findings) {
  verdict.differs.push_back(difference.setting);
  verdict.differences.push_back(difference);
  const std::string name = difference.setting.starts_with(variable_prefix)
                               ? difference.setting
                               : replace_all(difference.setting, "_", " ");
  const std::string text = fmt::format(
      "The runs differ in {}: {}{} in the candidate.", name,
      verdict.baseline ? difference.baseline + " in the baseline, " : "", difference.candidate);
  if (!difference.allowed) {
    findings.add(Effect::bars_any_verdict, {ReasonCode::not_comparable, text},
                 fmt::format("Run again with the same {}, or pass --allow {} if it is meant to "
                             "differ.",
                             name, difference.setting));
    return;
  }
  const bool changes_the_unit =
      (difference.setting == setting::global_batch && verdict.work_unit == WorkUnit::steps) ||
      (difference.setting == setting::sequence_length && verdict.work_unit != WorkUnit::tokens);
  findings.warn(text + " That was allowed." +
                (changes_the_unit ? " Throughput counts " + name_of(verdict.work_unit) +
                                        ", which then hold different amounts of work."
                                  : ""));
}

void compare_setting(const std::string& name, const PilotPlan& plan,
                     const std::vector<Stretch>& runs, Verdict& verdict, Findings& findings) {
  const auto baselines = std::ranges::count_if(runs, &Stretch::is_baseline);
  bool checked = false;
  for (const Sighting& sighting : sightings_of(name, plan, runs)) {
    if (sighting.differs) {
      return report_difference(
          {name, values_on_side(runs, sighting, true), values_on_side(runs, sighting, false),
           allows(verdict.policy, name)},
          verdict, findings);
    }
    checked = checked || std::ranges::count(sighting.values, std::optional<std::string>()) == 0;
  }
  const bool lacks_side = baselines == std::ssize(runs) || (plan.baseline && baselines == 0);
  if (!checked || lacks_side) verdict.unchecked.push_back(name);
}

// How ranks reach each other is part of the placement. Any other variable may change the work.
bool only_concerns_communication(const std::string& setting_name) {
  static const RE2 communication(
      R"(env\.((NCCL|RCCL|CCL|FI|OFI|AWS_OFI|EFA|UCX|UCC|GLOO|OMPI_MCA|PMIX_MCA|PRTE_MCA|I_MPI|)"
      R"(MPICH|NVSHMEM|TORCH_NCCL|RDMAV|IBV|MLX5|SHARP|HCOLL)_.*|TP_SOCKET_IFNAME|MASTER_(ADDR|PORT)))");
  return RE2::FullMatch(setting_name, communication);
}

bool have_same_times(const Stretch& one, const Stretch& other) {
  return std::ranges::equal(
      one.records(), other.records(), [](const StepRecord& left, const StepRecord& right) {
        return left.step_time_s == right.step_time_s && left.timestamp_s == right.timestamp_s;
      });
}

// Steady steps that a log rounds can agree by chance.
bool times_vary(const Stretch& run) {
  constexpr std::size_t telling_count = 5;
  std::set<std::optional<double>> times;
  for (const StepRecord& record : run.records()) {
    times.insert(record.step_time_s);
    if (times.size() >= telling_count) return true;
  }
  return false;
}

// Rounded times take few values, but two runs do not share a calendar or a long pattern.
bool has_telling_pattern(const Stretch& run) {
  constexpr int telling_changes = 20;
  // A pilot has made each of its runs itself.
  if (run.empty() || run.run->duration_s > 0) return false;
  const auto records = run.records();
  int changes = 0;
  for (std::size_t index = 1; index < records.size(); ++index) {
    if (records[index].step_time_s != records[index - 1].step_time_s) ++changes;
  }
  const bool has_calendar = records.front().timestamp_s.value_or(0) > 1e8;
  return changes >= (has_calendar ? 1 : telling_changes);
}

void refuse_copies_across_sides(const std::vector<Stretch>& runs, Findings& findings) {
  for (const Stretch& run : runs) {
    if (run.is_baseline() || !(times_vary(run) || has_telling_pattern(run))) continue;
    const auto original = std::ranges::find_if(runs, [&](const Stretch& other) {
      return other.is_baseline() && have_same_times(other, run);
    });
    if (original == runs.end()) continue;
    findings.add(Effect::bars_any_verdict,
                 {ReasonCode::not_comparable,
                  fmt::format("The same run is on both sides: {} has the very times of {}.",
                              run.name, original->name)},
                 "Give each side the logs of its own runs.");
    return;
  }
}

void weigh_copies(const std::vector<Stretch>& runs, const Verdict& verdict, Findings& findings) {
  std::vector<std::string> copies;
  for (auto run = runs.begin(); run != runs.end(); ++run) {
    const auto original = std::find_if(
        runs.begin(), run, [&](const Stretch& earlier) { return have_same_times(earlier, *run); });
    if (original != run) copies.push_back(run->name + " repeats " + original->name);
  }
  if (copies.empty()) return;
  findings.warn("Some logs have identical times, as copies of one run would: " +
                list_briefly(copies, 2) + ". Each is counted as a run of its own.");
  for (const bool baseline : {true, false}) {
    std::vector<Stretch> distinct;
    bool has_copies = false;
    for (const Stretch& run : runs) {
      if (run.is_baseline() != baseline) continue;
      const auto is_original = std::bind_front(have_same_times, run);
      const bool is_copy = times_vary(run) && std::ranges::any_of(distinct, is_original);
      if (!is_copy) distinct.push_back(run);
      has_copies = has_copies || is_copy;
    }
    if (!has_copies || std::ssize(distinct) >= verdict.policy.repetitions) continue;
    findings.add(Effect::bars_thresholds,
                 {ReasonCode::too_few_repetitions,
                  fmt::format("Without its copies the {} has {}; the thresholds need {} a side.",
                              baseline ? baseline_name : candidate_name,
                              counted(distinct.size(), "run"), verdict.policy.repetitions)},
                 "Give one log for each repetition, or split one long run with --windows.");
  }
}

}  // namespace

std::vector<Difference> differing_variables(const PilotPlan& plan) {
  if (!plan.baseline) return {};
  Environment both = plan.baseline->env;
  both.insert(plan.candidate.env.begin(), plan.candidate.env.end());
  std::vector<Difference> differences;
  for (const auto& [name, value] : both) {
    const std::string baseline = setting_value(plan.baseline->env, name).value_or("unset");
    const std::string candidate = setting_value(plan.candidate.env, name).value_or("unset");
    if (baseline == candidate) continue;
    const std::string key = variable_prefix + name;
    differences.push_back(
        {key, baseline, candidate, only_concerns_communication(key) || allows(plan.policy, key)});
  }
  return differences;
}

void guard_comparability(const PilotPlan& plan, const std::vector<Stretch>& compared,
                         Verdict& verdict, Findings& findings) {
  // One that crashed at its start shows nothing.
  std::vector<Stretch> runs = compared;
  std::erase_if(runs, [](const Stretch& run) { return run.empty(); });
  // Another job comes first, since it explains the other differences.
  const std::string job = allow_other_job;
  const auto one_job = plan.baseline ? setting_value(plan.baseline->settings, job) : std::nullopt;
  if (const auto other_job = setting_value(plan.candidate.settings, job); one_job && other_job) {
    report_difference({job, *one_job, *other_job, allows(verdict.policy, job)}, verdict, findings);
  }
  for (const std::string& name : guarded_settings()) {
    compare_setting(name, plan, runs, verdict, findings);
  }
  for (const Difference& difference : differing_variables(plan)) {
    if (only_concerns_communication(difference.setting)) {
      verdict.differences.push_back(difference);
    } else {
      report_difference(difference, verdict, findings);
    }
  }
  refuse_copies_across_sides(runs, findings);
  weigh_copies(runs, verdict, findings);
}

}  // namespace shakedown::verdict

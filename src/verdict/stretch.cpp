
#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "core/distribution.h"
#include "core/text.h"
#include "core/units.h"
#include "job/laps.h"
#include "job/warmup.h"
#include "verdict/policy.h"
#include "verdict/rules.h"

namespace shakedown::verdict {
namespace {

double first_step_of(const StepRecord& record) {
  return static_cast<double>(record.step) - static_cast<double>(record.steps) + 1;
}

double last_step_of(const StepRecord& record) { return static_cast<double>(record.step); }

// A log that samples its steps may number them by samples, or not at all.
bool numbers_its_steps(const Stretch& run) {
  return !run.run->log.sampled && std::ranges::is_sorted(run.records(), {}, &StepRecord::step);
}

bool cut_to_shared_steps(std::vector<Stretch>& runs) {
  double from = std::numeric_limits<double>::lowest();
  double to = std::numeric_limits<double>::max();
  double shortest = to;
  std::size_t fewest_records = fewest_samples_for_p95;
  for (const Stretch& run : runs) {
    if (!run.is_sound()) continue;
    if (!numbers_its_steps(run)) return false;
    const double first = first_step_of(run.records().front());
    const double last = last_step_of(run.records().back());
    from = std::max(from, first);
    to = std::min(to, last);
    shortest = std::min(shortest, last - first);
    fewest_records = std::min(fewest_records, run.records().size());
  }
  if (to - from < shortest / 2) return false;
  std::vector<Stretch> cut = runs;
  for (Stretch& run : cut) {
    if (!run.is_sound()) continue;
    while (!run.empty() && first_step_of(run.records().front()) < from) ++run.begin;
    while (!run.empty() && last_step_of(run.records().back()) > to) --run.end;
    if (run.records().size() < fewest_records) return false;
  }
  runs = std::move(cut);
  return true;
}

double logged_steps(const Stretch& run) {
  return job::lap_over(run.run->log.records, run.begin, run.end, false).steps;
}

void cut_to_equal_lengths(std::vector<Stretch>& runs) {
  double shortest = std::numeric_limits<double>::max();
  for (const Stretch& run : runs) {
    if (run.is_sound()) shortest = std::min(shortest, logged_steps(run));
  }
  for (Stretch& run : runs) {
    if (!run.is_sound()) continue;
    double excess = logged_steps(run) - shortest;
    for (; run.records().size() > fewest_samples_for_p95; --run.end) {
      excess -= static_cast<double>(run.records().back().steps);
      if (excess < 0) break;
    }
  }
}

// "3" or "3 to 5", and the noun.
std::string counted_range(const std::set<std::size_t>& counts, const std::string& noun) {
  const std::string least = counts.size() > 1 ? fmt::format("{} to ", *counts.begin()) : "";
  return least + counted(*counts.rbegin(), noun);
}

}  // namespace

std::vector<Stretch> compared_runs(const Evidence& evidence) {
  const PilotPlan& plan = evidence.plan;
  const job::Warmup warmup(evidence);
  std::vector<Stretch> runs;
  for (const JobRun& run : evidence.runs) {
    const bool is_baseline = run.placement == baseline_name;
    if (is_baseline && !plan.baseline) continue;
    const std::size_t begin = warmup.of(run);
    runs.push_back({.run = &run,
                    .placement = is_baseline ? &*plan.baseline : &plan.candidate,
                    .name = run.log.source.empty() ? run_key(run) : run.log.source,
                    .begin = begin,
                    .end = run.log.records.size(),
                    .warmup = begin,
                    .failures = failures_of(run, evidence.runs)});
  }
  // The steps that all runs took hold the same checkpoints and evaluations. Where those are few,
  // the runs are cut to the same number of steps. A failed run stays whole.
  if (plan.baseline && !cover_the_same_steps(runs) && !cut_to_shared_steps(runs))
    cut_to_equal_lengths(runs);
  return runs;
}

std::vector<Stretch> repetitions_in(const std::vector<Stretch>& runs, const Policy& policy) {
  if (policy.windows < 2) return runs;
  const auto windows = static_cast<std::size_t>(policy.windows);
  std::vector<Stretch> stretches;
  for (const Stretch& run : runs) {
    const std::size_t length = run.records().size();
    for (std::size_t window = 0; window < windows; ++window) {
      Stretch& part = stretches.emplace_back(run);
      part.name = fmt::format("{} (window {})", run.name, window + 1);
      part.begin = run.begin + length * window / windows;
      part.end = run.begin + length * (window + 1) / windows;
      part.first = window == 0;
      if (!part.first) part.failures.clear();
    }
  }
  return stretches;
}

std::optional<double> numeric_setting(const Stretch& stretch, const std::string& name) {
  for (const Settings* settings : {&stretch.run->log.settings, &stretch.placement->settings}) {
    const auto found = settings->find(name);
    if (found == settings->end()) continue;
    const std::optional<double> number = parse_finite(found->second);
    return number && *number > 0 ? number : std::nullopt;
  }
  return std::nullopt;
}

bool cover_the_same_steps(const std::vector<Stretch>& runs) {
  std::set<std::pair<double, double>> ranges;
  for (const Stretch& run : runs) {
    if (!run.is_sound()) continue;
    ranges.insert(
        run.run->log.sampled
            ? std::pair(static_cast<double>(run.begin), static_cast<double>(run.end))
            : std::pair(first_step_of(run.records().front()), last_step_of(run.records().back())));
  }
  return ranges.size() < 2;
}

std::optional<std::string> describe_windows(const std::vector<Stretch>& runs,
                                            bool warmup_is_found) {
  std::set<std::size_t> lengths;
  std::set<std::size_t> warmups;
  double warmup_s = 0;
  std::size_t cut = 0;
  const bool any_is_sound = std::ranges::any_of(runs, &Stretch::is_sound);
  for (const Stretch& run : runs) {
    if (run.empty() || (any_is_sound && !run.is_sound())) continue;
    const StepLog& log = run.run->log;
    lengths.insert(run.records().size());
    warmups.insert(run.warmup);
    warmup_s = std::max(warmup_s, job::lap_over(log.records, 0, run.warmup, !log.sampled).time_s);
    cut = std::max(cut, log.records.size() - run.warmup - run.records().size());
  }
  if (lengths.empty()) return std::nullopt;
  std::string text = counted_range(lengths, "record") + " a run";
  if (*warmups.rbegin() == 0) {
    text += warmup_is_found ? "; the steps show no warm-up." : ", with no warm-up dropped.";
  } else {
    text += ", after dropping a warm-up of " + counted_range(warmups, "record");
    text += warmup_is_found ? fmt::format(" (up to {}) that was found from the steps.",
                                          format_duration(Seconds{warmup_s}))
                            : ".";
  }
  if (cut > 0) text += fmt::format(" Up to {} more were left out, for equal windows.", cut);
  return text;
}

}  // namespace shakedown::verdict

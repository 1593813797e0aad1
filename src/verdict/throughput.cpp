#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <set>

#include "core/text.h"
#include "verdict/policy.h"
#include "verdict/rules.h"

namespace shakedown::verdict {
namespace {

// Follows a run from its start, to tell new work from work done again.
class StepLedger {
 public:
  std::int64_t new_steps(const StepRecord& record) {
    const bool unseen = record.step > highest_;
    highest_ = std::max(highest_, record.step);
    if (record.steps > 1) {
      return std::max<std::int64_t>(record.steps - record.failed - record.retried, 0);
    }
    if (record.failed > 0) {
      if (unseen) owed_.insert(record.step);
      return 0;
    }
    const bool was_owed = owed_.erase(record.step) > 0;
    return record.retried == 0 || unseen || was_owed ? 1 : 0;
  }

 private:
  std::int64_t highest_ = std::numeric_limits<std::int64_t>::min();
  // Steps that failed and have not succeeded since.
  std::set<std::int64_t> owed_;
};

// A jump in the step number stands for real steps only if the clock had room for them.
double unlogged_steps(const StepRecord& before, const StepRecord& record) {
  const double jump = static_cast<double>(record.step) - static_cast<double>(before.step);
  const auto logged = static_cast<double>(record.steps);
  if (jump <= logged || record.retried > 0 || !before.timestamp_s || !record.timestamp_s) return 0;
  const double gap_s = *record.timestamp_s - *before.timestamp_s;
  return gap_s > (logged + jump) / 2 * record.step_time_s ? jump - logged : 0;
}

void add_work(std::optional<double>& total, const std::optional<double>& each, double steps) {
  if (steps == 0) return;
  total = total && each ? std::optional(*total + *each * steps) : std::nullopt;
}

// Shares of the summed step times.
constexpr double coarse_uncertainty = 0.01;
constexpr double useless_uncertainty = 0.10;
constexpr double least_credible_wall = 0.5;
constexpr double notable_loss = 0.02;

// Finds lines that were held in a buffer, and so came right after the line before.
class BurstWatch {
 public:
  void add(double steps_s, double gap_s) {
    burst_s_ = gap_s < 0.1 * steps_s ? burst_s_ + steps_s : 0;
    if (burst_s_ > 0) held_s_ += steps_s;
    total_s_ += steps_s;
    longest_s_ = std::max(longest_s_, burst_s_);
    if (burst_s_ == total_s_) opening_s_ = burst_s_;
  }

  // Only the first and last stamps make the wall time, so a rare hiccup between them costs nothing.
  double uncertainty_s() const { return held_s_ > total_s_ / 4 ? longest_s_ : opening_s_; }

 private:
  double burst_s_ = 0;
  double held_s_ = 0;
  double total_s_ = 0;
  double longest_s_ = 0;
  double opening_s_ = 0;
};

bool clock_is_useless(const Timing& timing) {
  return timing.wall_s && (*timing.wall_s < least_credible_wall * timing.step_times_s ||
                           timing.uncertainty_s > useless_uncertainty * timing.step_times_s);
}

bool clock_is_coarse(const Timing& timing) {
  return timing.uncertainty_s > coarse_uncertainty * timing.step_times_s;
}

bool clock_shows_loss(const Timing& timing) {
  return timing.wall_s &&
         *timing.wall_s - timing.uncertainty_s > (1 + notable_loss) * timing.step_times_s;
}

}  // namespace

Work useful_work(const Stretch& stretch, bool by_wall_time, bool infer_tokens) {
  const std::vector<StepRecord>& records = stretch.run->log.records;
  const std::optional<double> batch = numeric_setting(stretch, setting::global_batch);
  Work work{.samples = 0.0, .tokens = 0.0};
  StepLedger ledger;
  for (std::size_t index = 0; index < stretch.end; ++index) {
    const StepRecord& record = records[index];
    auto steps = static_cast<double>(ledger.new_steps(record));
    if (index < stretch.begin) continue;
    if (by_wall_time && index > 0) steps += unlogged_steps(records[index - 1], record);
    work.steps += steps;
    add_work(work.samples, record.samples ? record.samples : batch, steps);
    add_work(work.tokens, record.tokens, steps);
  }
  const std::optional<double> length = numeric_setting(stretch, setting::sequence_length);
  if (infer_tokens && work.samples && length) work.tokens = *work.samples * *length;
  return work;
}

Timing timing_of(const Stretch& stretch) {
  Timing timing;
  // The end of the record before starts the clock. Without one, the first record's own time counts.
  std::optional<double> last_stamp_s;
  if (stretch.begin > 0) last_stamp_s = stretch.run->log.records[stretch.begin - 1].timestamp_s;
  double wall_s = 0;
  double since_stamp_s = 0;
  BurstWatch bursts;
  std::size_t stamps = 0;
  bool whole_seconds = true;
  for (const StepRecord& record : stretch.records()) {
    const double own_s = record.step_time_s * static_cast<double>(record.steps);
    timing.step_times_s += own_s;
    since_stamp_s += own_s;
    if (!record.timestamp_s) continue;
    ++stamps;
    whole_seconds = whole_seconds && *record.timestamp_s == std::floor(*record.timestamp_s);
    double gap_s = last_stamp_s ? *record.timestamp_s - *last_stamp_s : since_stamp_s;
    if (gap_s < 0) {
      timing.clock_fell_back = true;
      gap_s = since_stamp_s;
    }
    bursts.add(since_stamp_s, gap_s);
    wall_s += gap_s;
    since_stamp_s = 0;
    last_stamp_s = record.timestamp_s;
  }
  if (stretch.run->log.sampled || stamps < 2) return {.step_times_s = timing.step_times_s};
  timing.wall_s = wall_s + since_stamp_s;
  timing.uncertainty_s = std::max(bursts.uncertainty_s(), whole_seconds ? 1.0 : 0.0);
  // Where both accounts are the same there is nothing to choose between.
  if (std::abs(*timing.wall_s / timing.step_times_s - 1) < 1e-6) timing.uncertainty_s = 0;
  return timing;
}

bool choose_wall_time(const std::vector<Stretch>& stretches, const std::vector<Timing>& timings,
                      const Policy& policy, Findings& findings) {
  const auto names_where = [&](const auto& holds) {
    std::vector<std::string> names;
    for (std::size_t index = 0; index < stretches.size(); ++index) {
      if (!stretches[index].empty() && holds(timings[index]))
        names.push_back(stretches[index].name);
    }
    return names;
  };
  const auto warn_of = [&](const std::vector<std::string>& names, const char* what) {
    if (names.empty()) return;
    findings.warn(fmt::format("The timestamps of {} {}.", list_briefly(names, 3), what));
  };
  const auto has_clock = [](const Timing& timing) { return timing.wall_s.has_value(); };
  if (std::ranges::none_of(timings, has_clock)) return false;
  const auto missing = names_where(std::not_fn(has_clock));
  const auto useless = names_where(clock_is_useless);
  const auto losing = names_where(clock_shows_loss);
  if (!missing.empty() || !useless.empty()) {
    warn_of(missing, "are missing, so every run is timed by its step times");
    warn_of(useless,
            "do not follow the steps (buffered output, or whole seconds over a short run), so "
            "every run is timed by its step times; PYTHONUNBUFFERED=1 or a longer run fixes that");
    if (losing.empty()) return false;
    const std::string text = fmt::format(
        "The timestamps of {} show time lost between steps, but not every run has a usable clock, "
        "so the figures leave that time out.",
        list_briefly(losing, 3));
    if (allows(policy, allow_missing_clock)) {
      findings.warn(text);
    } else {
      findings.add(Effect::bars_any_verdict, {ReasonCode::not_comparable, text},
                   "Log an exact timestamp with every step of every run, or compare step times "
                   "alone with --allow clock.");
    }
    return false;
  }
  const auto coarse = names_where(clock_is_coarse);
  if (!coarse.empty() && losing.empty()) {
    warn_of(coarse, "are too coarse for so short a run, so every run is timed by its step times");
    return false;
  }
  warn_of(coarse, "are coarse for so short a run, so its throughput may be off by over 1%");
  warn_of(names_where([](const Timing& timing) { return timing.clock_fell_back; }),
          "go backwards; step times stand in at those places");
  return true;
}

}  // namespace shakedown::verdict

#include "diagnose/slowdown.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/distribution.h"

namespace shakedown::diagnose {
namespace {

// What is measured as 5% once it is rounded.
constexpr double least_slowdown = 1.045;
constexpr double least_speed_up = 1.02;
constexpr std::size_t fewest_usual_records = 10;
constexpr std::size_t most_usual_records = 200;
constexpr std::size_t most_recent_records = 400;

// So that a log of millions of steps is still read quickly.
std::size_t records_between_looks(std::size_t count) {
  if (count <= most_recent_records) return 1;
  return count < 10'000 ? 4 : count < 100'000 ? 20 : 100;
}

using Timed = SlowdownFinder::Timed;
using Stretch = SlowdownFinder::Stretch;

double cost_of_record(const Timed& timed) { return timed.cost; }
double time_of_record(const Timed& timed) { return timed.record.step_time_s; }

double median_among(const Stretch& stretch, double (*figure)(const Timed&)) {
  std::vector<double> figures(stretch.size());
  std::ranges::transform(stretch, figures.begin(), figure);
  return median_of(std::move(figures)).value_or(0);
}

// Mann and Whitney's test at five standard deviations, or as near to that as few records can come.
bool is_clearly_costlier(const Stretch& slow, const Stretch& fast) {
  double lead = 0;
  for (const Timed& one : slow) {
    for (const Timed& other : fast)
      lead += one.cost > other.cost ? 0.5 : one.cost < other.cost ? -0.5 : 0;
  }
  const auto pairs = static_cast<double>(slow.size() * fast.size());
  const double deviation =
      std::sqrt(pairs * static_cast<double>(slow.size() + fast.size() + 1) / 12);
  return lead >= std::min(5 * deviation, 0.45 * pairs);
}

// Where the longest run of costs on one side of `level` begins, with strays allowed.
std::size_t start_of_shift(const Stretch& stretch, double level, bool is_upward) {
  std::size_t start = stretch.size() - 1;
  int score = 0;
  int best = 0;
  for (std::size_t i = stretch.size(); i-- > 0;) {
    score += (stretch[i].cost > level) == is_upward ? 1 : -1;
    if (score > best) start = i;
    best = std::max(best, score);
  }
  return start;
}

Seconds span_of_record(const StepRecord& record) {
  return Seconds{record.step_time_s * static_cast<double>(record.steps)};
}

}  // namespace

std::string describe(const Slowdown& slowdown) {
  const std::string times = fmt::format("({} against {})", format_duration(slowdown.step_after),
                                        format_duration(slowdown.step_before));
  const double percent = 100 * (slowdown.ratio - 1);
  if (!slowdown.until_step) {
    return fmt::format("steps have taken {:.0f}% longer since step {} {}", percent,
                       slowdown.from_step, times);
  }
  return fmt::format("steps {} to {} took {:.0f}% longer {}", slowdown.from_step,
                     *slowdown.until_step, percent, times);
}

void SlowdownFinder::add(const StepRecord& record) {
  // A step that the loss scaler drops is shorter than a real one.
  if (record.step_time_s <= 0 || record.skipped > 0) return;
  const double work = std::max(record.tokens.value_or(record.samples.value_or(1)), 1.0);
  recent_.push_back({count_++, record, record.step_time_s / work});
  if (recent_.size() > most_recent_records) recent_.pop_front();
  if (current_) {
    current_->lasted += span_of_record(record);
  } else if (usual_.size() < most_usual_records) {
    usual_.push_back(recent_.back());
  }
  if (count_ % records_between_looks(count_) != 0) return;
  if (current_) return follow_slowdown();
  // A record of many steps says more than one of a single step.
  look_for_shift(record.steps >= 10 ? 10 : 20);
  if (!current_) look_for_shift(100);
}

SlowdownFinder::Stretch SlowdownFinder::latest(std::size_t count) const {
  return {recent_.end() - static_cast<std::ptrdiff_t>(std::min(count, recent_.size())),
          recent_.end()};
}

void SlowdownFinder::look_for_shift(std::size_t window) {
  if (count_ < fence_ + window) return;
  const Stretch late = latest(window);
  const Stretch before(usual_.begin(),
                       std::ranges::lower_bound(usual_, late.front().number, {}, &Timed::number));
  if (before.size() < fewest_usual_records) return;
  const double usual_cost = median_among(before, cost_of_record);
  const double ratio = median_among(late, cost_of_record) / usual_cost;
  if (ratio * least_speed_up < 1 && is_clearly_costlier(before, late)) usual_ = late;
  // A smaller batch costs more for each sample, and is no slowdown.
  if (ratio < least_slowdown ||
      median_among(late, time_of_record) < least_slowdown * median_among(before, time_of_record) ||
      !is_clearly_costlier(late, before)) {
    return;
  }
  const Stretch searched =
      latest(count_ - std::max(fence_, before[fewest_usual_records / 2].number));
  onset_ = searched[start_of_shift(searched, usual_cost * (1 + ratio) / 2, true)].number;
  std::erase_if(usual_, [&](const Timed& timed) { return timed.number >= onset_; });
  window_ = window;
  current_.emplace();
  for (const Timed& timed : latest(count_ - onset_))
    current_->lasted += span_of_record(timed.record);
  const StepRecord first = latest(count_ - onset_).front().record;
  current_->from_step = first.step - first.steps + 1;
  current_->step_before = Seconds{median_among(usual_, time_of_record)};
  current_->step_after = Seconds{median_among(late, time_of_record)};
  current_->ratio = ratio;
}

void SlowdownFinder::follow_slowdown() {
  if (!current_) return;
  const double usual_cost = median_among(usual_, cost_of_record);
  Stretch slow = latest(count_ - onset_);
  const double level = usual_cost * (1 + least_slowdown) / 2;
  const bool has_passed = median_among(latest(window_), cost_of_record) < level;
  if (has_passed) {
    const std::size_t end = start_of_shift(slow, usual_cost * (1 + current_->ratio) / 2, false);
    for (std::size_t i = end; i < slow.size(); ++i)
      current_->lasted -= span_of_record(slow[i].record);
    current_->until_step = slow[end].record.step - slow[end].record.steps;
    fence_ = slow[end].number;
    slow.resize(end);
  }
  const double ratio = median_among(slow, cost_of_record) / usual_cost;
  current_->ratio = ratio;
  current_->step_after = Seconds{median_among(slow, time_of_record)};
  if (has_passed && ratio >= least_slowdown) past_.push_back(*current_);
  if (has_passed) current_.reset();
}

std::optional<Slowdown> SlowdownFinder::current() const {
  return current_ && current_->ratio >= least_slowdown ? current_ : std::nullopt;
}

std::vector<Slowdown> SlowdownFinder::all() const {
  std::vector<Slowdown> all = past_;
  if (const std::optional<Slowdown> slowdown = current()) all.push_back(*slowdown);
  return all;
}

std::vector<Slowdown> slowdowns_in(const std::vector<StepRecord>& records) {
  SlowdownFinder finder;
  for (const StepRecord& record : records) finder.add(record);
  return finder.all();
}

}  // namespace shakedown::diagnose

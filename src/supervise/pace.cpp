#include "supervise/pace.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "core/json.h"

namespace shakedown::supervise {
namespace {

constexpr std::size_t pace_window = 15;
// Before this many, a step may still be compiling.
constexpr std::size_t settled_steps = 3;
constexpr double shortest_hang_s = 20;
constexpr double shortest_stop_s = 5;
constexpr double long_pause_s = 600;
constexpr double shortest_start_limit_s = 1800;
constexpr double shortest_busy_limit_s = 90;
constexpr double shortest_life_limit_s = 3600;
// Megatron logs its first step, and then every hundredth.
constexpr double steps_of_unknown_interval = 200;

double median_in_window(std::deque<double>& window, double newest) {
  window.push_back(newest);
  if (window.size() > pace_window) window.pop_front();
  std::vector<double> sorted(window.begin(), window.end());
  std::ranges::sort(sorted);
  return sorted[sorted.size() / 2];
}

}  // namespace

Pace::Pace(const Options& options, const State& state)
    : options_(options),
      started_s_(state.attempts.back().started_s),
      due_since_s_(started_s_),
      last_life_s_(started_s_),
      last_busy_s_(started_s_),
      stepped_before_(state.has_stepped()) {
  for (const Attempt& attempt : state.attempts) {
    if (attempt.working_since_s) {
      longest_start_s_ = std::max(longest_start_s_, *attempt.working_since_s - attempt.started_s);
    }
    if (!attempt.stopped) continue;
    const StopDetails& learned = attempt.stop_details;
    longest_gap_s_ = std::max(longest_gap_s_, learned.longest_gap_s);
    longest_pause_s_ = std::max(longest_pause_s_, learned.longest_pause_s);
    const bool is_no_hosts =
        attempt.blame() == Blame::nobody ||
        (attempt.blame() == Blame::job && attempt.blame_details.signature == hang_signature);
    if (attempt.stop_cause() == StopCause::hang && is_no_hosts) {
      patience_ = std::min(2 * patience_, 16.0);
    }
  }
}

void Pace::add_life(double at_s) {
  const bool is_starting = steps_ == 0 && (stepped_before_ || checkpoints_ == 0);
  if (!is_starting) longest_gap_s_ = std::max(longest_gap_s_, at_s - last_life_s_);
  last_life_s_ = at_s;
}

void Pace::close_pause(double at_s) {
  add_life(at_s);
  longest_pause_s_ = std::max(longest_pause_s_, at_s - due_since_s_);
}

void Pace::add_step(const StepRecord& step, double at_s) {
  if (steps_ == 0) {
    longest_start_s_ = std::max(longest_start_s_, at_s - started_s_);
  } else {
    close_pause(at_s);
  }
  excuse(at_s);
  ++steps_;
  is_winding_up_ = has_filled_a_bar_ = false;
  last_step_s_ = at_s;
  const auto steps = static_cast<double>(step.steps);
  record_time_s_ = median_in_window(record_times_s_, step.step_time_s * steps);
  step_time_s_ = record_time_s_ / steps;
  // A batch that grows makes steps longer, and the job no slower.
  const double work = step.tokens.value_or(step.samples.value_or(1));
  const double cost = median_in_window(costs_, step.step_time_s / std::max(work, 1.0));
  if (costs_.size() < pace_window || cost <= 0) return;
  best_cost_ = std::min(cost, best_cost_.value_or(cost));
  ratio_ = cost / *best_cost_;
  if (ratio_ < options_.slow_ratio) {
    slow_since_s_.reset();
  } else if (!slow_since_s_) {
    slow_since_s_ = at_s;
  }
}

void Pace::add_checkpoint(double at_s) {
  if (!has_ever_stepped()) close_pause(at_s);
  ++checkpoints_;
  excuse(at_s);
}

void Pace::expect_no_more_steps(bool by_a_bar) {
  is_winding_up_ = true;
  has_filled_a_bar_ = by_a_bar;
}

void Pace::forget_steps() {
  steps_ = 0;
  record_times_s_.clear();
  costs_.clear();
  best_cost_.reset();
  slow_since_s_.reset();
}

bool Pace::has_a_rhythm() const {
  return steps_ > 0 || (!stepped_before_ && checkpoints_ >= settled_steps);
}

std::optional<Seconds> Pace::users_limit() const {
  if (has_a_rhythm()) return is_winding_up_ ? std::nullopt : options_.hang_limit;
  return stepped_before_ || checkpoints_ == 0 ? options_.start_limit : std::nullopt;
}

Seconds Pace::hang_limit() const {
  if (const std::optional<Seconds> limit = users_limit()) return *limit;
  if (!has_a_rhythm()) {
    return Seconds{std::max({shortest_start_limit_s * (stepped_before_ ? 1 : patience_),
                             3 * longest_start_s_, 3 * longest_gap_s_})};
  }
  if (is_winding_up_ && options_.hang_limit) return *options_.hang_limit;
  // An evaluation takes many steps' time, and nothing announces the first.
  double limit_s = std::max({shortest_hang_s, std::min(60 * record_time_s_, long_pause_s),
                             10 * record_time_s_, 3 * longest_gap_s_});
  if (steps_ > 0 && steps_ < settled_steps) {
    const double interval_s = steps_of_unknown_interval * step_time_s_.value_or(0);
    limit_s =
        std::max({limit_s, 3 * longest_start_s_, std::min(interval_s, shortest_life_limit_s)});
  }
  return Seconds{std::max(limit_s * patience_, is_winding_up_ ? long_pause_s : 0)};
}

std::optional<Hang> Pace::hang_at(double now_s) const {
  const Seconds limit = hang_limit();
  const Seconds without_step{now_s - due_since_s_};
  if (without_step <= limit) return std::nullopt;
  const auto hang = [](const char* before, Seconds time, const char* after = "") {
    return Hang{fmt::format("{} for {}{}", before, format_duration(time), after), time};
  };
  if (users_limit()) return hang("has made no step", limit);
  if (Seconds{now_s - std::max(last_life_s_, last_busy_s_)} > limit) {
    return hang("has made no step and shown no sign of life", limit);
  }
  const Seconds busy_limit = std::max(3 * limit, Seconds{shortest_busy_limit_s});
  if (Seconds{now_s - last_life_s_} > busy_limit) {
    return hang("has made no step", busy_limit, ", and has only kept a processor busy");
  }
  // Where steps cannot be read, that none come says nothing.
  if (has_filled_a_bar_ || (!has_ever_stepped() && !has_a_rhythm())) return std::nullopt;
  const Seconds life_limit = std::max(
      {Seconds{shortest_life_limit_s * patience_}, busy_limit, Seconds{3 * longest_pause_s_}});
  if (without_step <= life_limit) return std::nullopt;
  return hang("has made no step", life_limit, ", though it shows signs of life");
}

Seconds Pace::stopped_limit() const {
  return options_.hang_limit.value_or(Seconds{std::max(shortest_stop_s, 10 * record_time_s_)});
}

std::optional<double> Pace::slowdown() const {
  if (!slow_since_s_ || !last_step_s_) return std::nullopt;
  if (*last_step_s_ - *slow_since_s_ < options_.slow_for.count()) return std::nullopt;
  return ratio_;
}

}  // namespace shakedown::supervise

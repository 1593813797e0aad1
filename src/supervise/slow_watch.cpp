#include "supervise/slow_watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/distribution.h"
#include "core/json.h"
#include "core/text.h"
#include "supervise/status.h"

namespace shakedown::supervise {
namespace {

constexpr std::size_t steps_of_a_pace = 7;
constexpr int slices_of_a_look = 20;
constexpr double shortest_slice_s = 0.08;
constexpr double change_worth_a_look = 0.03;
constexpr std::int64_t free_looks = 10;
constexpr std::int64_t records_for_a_look = 200;
constexpr double longest_rest_in_looks = 32;
// Without a culprit, a slowdown needs more to show for itself.
constexpr std::int64_t fewest_unexplained_steps = 50;
constexpr Seconds shortest_unexplained_slowdown{5};

double pace_of(const std::deque<double>& times_s) {
  return median_of({times_s.begin(), times_s.end()}).value_or(0);
}

using diagnose::Culprit;

std::vector<Culprit> culprits_of_slow_stops(const State& state) {
  std::vector<Culprit> all;
  for (const Attempt& attempt : state.attempts) {
    if (attempt.stop_cause() != StopCause::slowdown) continue;
    const std::vector<Culprit> own = culprits_in(*attempt.stopped);
    if (!own.empty()) all.push_back(own[0]);
  }
  return all;
}

// The latest one's, or else the latest start-up with an allowance for the teardown and the tests.
Seconds cost_of_restart(const State& state) {
  Seconds start_up{0};
  for (const Attempt& attempt : state.attempts) {
    if (attempt.working_since_s) start_up = Seconds{*attempt.working_since_s - attempt.started_s};
  }
  Seconds between = start_up / 4 + Seconds{2};
  for (const Recovery& recovery : recoveries_of(state)) {
    const bool is_like = recovery.cause == name_of(StopCause::slowdown);
    if (is_like && recovery.teardown && recovery.replace)
      between = *recovery.teardown + *recovery.replace;
  }
  return between + start_up;
}

}  // namespace

void SlowWatch::add_step(const StepRecord& step) {
  finder_.add(step);
  step_ = step.step;
  ++records_;
  steps_in_record_ = step.steps;
  step_times_s_.push_back(step.step_time_s);
  if (step_times_s_.size() > steps_of_a_pace) step_times_s_.pop_front();
}

void SlowWatch::forget_steps() {
  finder_ = {};
  step_times_s_.clear();
  look_.reset();
}

bool SlowWatch::is_time_to_look(double now_s) const {
  const double pace_s = pace_of(step_times_s_);
  if (step_times_s_.size() < steps_of_a_pace || pace_s <= 0 || step_ == look_began_.step)
    return false;
  const std::optional<diagnose::Slowdown> slowdown = finder_.current();
  if (now_s >= next_look_s_ || (slowdown && look_began_.step < slowdown->from_step)) return true;
  // A job whose pace always wavers is not looked at all the time.
  return looks_ < free_looks + records_ / records_for_a_look &&
         std::abs(pace_s - look_began_.step_time_s) > change_worth_a_look * look_began_.step_time_s;
}

void SlowWatch::begin_look(double now_s) {
  const double pace_s = pace_of(step_times_s_);
  ++looks_;
  look_began_ = {now_s, step_, pace_s};
  const Seconds slice{pace_s * std::ceil(shortest_slice_s / pace_s)};
  std::map<std::string, diagnose::WaitsQuestion> questions;
  for (const Host& host : job_.hosts()) {
    questions[host.name] = {job_.mark_on(host.name), {}, slice, slices_of_a_look};
  }
  look_ = std::make_unique<diagnose::WaitsLook>(fleet_, questions);
}

void SlowWatch::end_look(double now_s) {
  const diagnose::Stragglers seen = std::exchange(look_, nullptr)->finish();
  const double took_s =
      std::max(now_s - look_began_.at_s, slices_of_a_look * look_began_.step_time_s);
  next_look_s_ = now_s;
  // A save, an evaluation or a hang took much of the look, and one rank may have done that alone.
  const auto steps = static_cast<double>(step_ - look_began_.step + steps_in_record_);
  if (!seen.found.empty() && steps * look_began_.step_time_s < took_s / 2) return;
  confirmed_ = seen.found;
  std::erase_if(confirmed_, [&](const auto& one) { return !is_among(one.culprit, last_.found); });
  if (last_.found.empty()) doubt_began_ = look_began_;
  looks_without_suspect_ = seen.found.empty() ? looks_without_suspect_ + 1 : 0;
  last_ = seen;
  const bool is_open =
      confirmed_.empty() && (!seen.found.empty() || !seen.doubtful.empty() || !named_.empty());
  if (is_open && looks_without_suspect_ < 3) return;
  next_look_s_ += rest_in_looks_ * took_s;
  rest_in_looks_ = std::min(2 * rest_in_looks_, longest_rest_in_looks);
}

bool SlowWatch::is_slow_without_a_culprit(const diagnose::Slowdown& slowdown) const {
  const bool was_looked_at =
      look_began_.step >= slowdown.from_step && !look_ && last_.found.empty();
  if (!was_looked_at || step_ - slowdown.from_step < fewest_unexplained_steps) return false;
  // Other processes come and go.
  const bool is_crowded = last_.queueing > (1 - 1 / slowdown.ratio) / 10;
  return slowdown.lasted >=
         (is_crowded ? slow_for_ : std::min(slow_for_, shortest_unexplained_slowdown));
}

std::optional<JournalEvent> SlowWatch::news(double now_s) {
  const std::optional<diagnose::Slowdown> slowdown = finder_.current();
  const bool has_new_culprit =
      !confirmed_.empty() && std::ranges::none_of(confirmed_, [&](const auto& one) {
        return is_among(one.culprit, named_);
      });
  if (slowness_) slowness_->culprits = culprits_of(confirmed_);
  if (slowness_ && !slowdown && (named_.empty() || looks_without_suspect_ >= 2)) {
    slowness_.reset();
    named_.clear();
    return JournalEvent{
        .event = EventKind::sped_up, .text = "the slowdown has passed", .step = step_};
  }
  if (!has_new_culprit && (slowness_ || !slowdown || !is_slow_without_a_culprit(*slowdown))) {
    return std::nullopt;
  }
  named_ = confirmed_;
  Slowness slow{.since_s = slowdown ? now_s - slowdown->lasted.count() : doubt_began_.at_s,
                .ratio = slowdown ? slowdown->ratio : 1,
                .culprits = culprits_of(named_)};
  if (named_.empty()) {
    slow.text =
        describe(slowdown.value_or(diagnose::Slowdown{})) +
        (last_.unchecked ? "; not checked: " + *last_.unchecked : ", and no rank stands out");
  } else {
    // What the job gains without it, which may be less than it has lost.
    if (const std::optional<double> share = named_[0].share)
      slow.ratio = 1 / (1 - std::min(*share, 0.99));
    slow.text = fmt::format(
        "{}; {}{}",
        slowdown ? describe(*slowdown)
                 : fmt::format("the job has been slow since step {} or earlier", doubt_began_.step),
        named_[0].culprit.evidence,
        named_.size() > 1
            ? fmt::format("; so it is with {}", counted(named_.size() - 1, "more rank"))
            : "");
  }
  slowness_ = slow;
  return JournalEvent{.event = EventKind::slowed,
                      .text = slow.text,
                      .host = named_.empty() ? std::nullopt : named_[0].culprit.host,
                      .step = slowdown ? slowdown->from_step : doubt_began_.step,
                      .since_s = slow.since_s,
                      .details = {{"ratio", slow.ratio}, {"culprits", slow.culprits}}};
}

std::optional<JournalEvent> SlowWatch::poll(double now_s) {
  if (look_ && look_->is_over()) end_look(now_s);
  std::optional<JournalEvent> event = news(now_s);
  if (!look_ && is_time_to_look(now_s)) begin_look(now_s);
  return event;
}

std::optional<std::string> earlier_slow_host(const State& state,
                                             const std::vector<Culprit>& culprits) {
  for (const Culprit& earlier : culprits_of_slow_stops(state)) {
    for (const Culprit& culprit : culprits) {
      if (culprit.rank && culprit.rank == earlier.rank && culprit.host != earlier.host)
        return earlier.host;
    }
  }
  return std::nullopt;
}

std::optional<std::string> case_for_restart(const State& state, const Options& options,
                                            const Slowness& slow, std::optional<Seconds> time_left,
                                            double now_s) {
  // A slow job is better than one that is given up.
  const bool has_a_restart_left = options.restarts_without_progress > 0 &&
                                  (!options.max_restarts || state.failures < *options.max_restarts);
  if (!options.restart_when_slow || state.spares.empty() || !has_a_restart_left ||
      earlier_slow_host(state, slow.culprits)) {
    return std::nullopt;
  }
  // One restart moves a culprit's rank to another host, and a second replaces its host.
  std::ptrdiff_t restarts = 1;
  double since_s = slow.since_s;
  if (!slow.culprits.empty()) {
    restarts = 2 - std::ranges::count(culprits_of_slow_stops(state), slow.culprits[0].host,
                                      &Culprit::host);
    for (const Attempt& attempt : state.attempts) {
      if (restarts != 1 || attempt.stop_cause() != StopCause::slowdown) continue;
      since_s = attempt.stopped->details.value("slow_since_s", slow.since_s);
    }
  }
  // With no end in sight, it is taken to go on for as long again as it has.
  const Seconds saved = time_left.value_or(Seconds{now_s - since_s}) * (1 - 1 / slow.ratio);
  const Seconds lost = cost_of_restart(state) * restarts;
  if (restarts < 1 || saved <= lost) return std::nullopt;
  return fmt::format("restarting should cost {} and save {}{}", format_duration(lost),
                     format_duration(saved), time_left ? "" : " or more");
}

}  // namespace shakedown::supervise

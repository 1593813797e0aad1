#include "supervise/slow_restart.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/json.h"
#include "supervise/account.h"

namespace shakedown::supervise {
namespace {

using diagnose::Culprit;

std::vector<Culprit> culprits_of_slow_stops(const State& state) {
  std::vector<Culprit> all;
  for (const Attempt& attempt : state.attempts) {
    if (!attempt.stopped || attempt.stop_cause() != StopCause::slowdown) continue;
    const auto own = attempt.stopped->details.value("culprits", std::vector<Culprit>{});
    if (!own.empty()) all.push_back(own[0]);
  }
  return all;
}

std::optional<double> start_of_last_slowdown(const State& state) {
  std::optional<double> since_s;
  for (const Attempt& attempt : state.attempts) {
    if (!attempt.stopped || attempt.stop_cause() != StopCause::slowdown) continue;
    since_s = attempt.stopped->details.value("slow_since_s", std::optional<double>{});
  }
  return since_s;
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
    if (restarts == 1) since_s = start_of_last_slowdown(state).value_or(since_s);
  }
  // With no end in sight, it is taken to go on for as long again as it has.
  const Seconds saved = time_left.value_or(Seconds{now_s - since_s}) * (1 - 1 / slow.ratio);
  const Seconds lost = cost_of_restart(state) * restarts;
  if (restarts < 1 || saved <= lost) return std::nullopt;
  return fmt::format("restarting should cost {} and save {}{}", format_duration(lost),
                     format_duration(saved), time_left ? "" : " or more");
}

}  // namespace shakedown::supervise

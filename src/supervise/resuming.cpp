#include "supervise/resuming.h"

#include <algorithm>

namespace shakedown::supervise {
namespace {

// For an outage that the job's words do not name.
constexpr double unnamed_outage_s = 40;
// Where no steps can be read, a start that lasted longer has got past its checkpoint.
constexpr double longest_unseen_load_s = 600;

bool failed_to_load(const State& state, const Attempt& attempt) {
  const std::string& signature = attempt.blame_details.signature;
  // No damaged checkpoint kills or stops a rank from outside.
  if (signature == stopped_signature || signature == killed_signature) return false;
  if (!attempt.resumed_from || !attempt.stopped || !attempt.costs_a_restart() ||
      attempt.working_since_s || attempt.last_checkpoint_s || attempt.trouble == Trouble::rerun) {
    return false;
  }
  return attempt.trouble == Trouble::damage || state.has_stepped() ||
         attempt.stopped->at_s - attempt.started_s < longest_unseen_load_s;
}

}  // namespace

Resumption next_resumption(const State& state, bool retries_are_spent) {
  const std::vector<Attempt>& attempts = state.attempts;
  if (attempts.size() < 2) return {};
  const Attempt& last = attempts.back();
  if (!last.stopped || !failed_to_load(state, last)) return {};
  // One change at a time: otherwise a healthy host would be cordoned for a damaged checkpoint.
  if (std::ranges::any_of(last.hosts, [&](const auto& host) { return state.is_benched(host); })) {
    return {.is_owed = true};
  }
  const bool is_damaged = last.trouble == Trouble::damage;
  if (last.falls_back) {
    const bool went_back = last.resumed_from != attempts[attempts.size() - 2].resumed_from;
    return {.is_owed = is_damaged && went_back, .falls_back = is_damaged && went_back};
  }
  int failures = 0;
  double first_s = 0;
  for (auto each = attempts.rbegin(); each != attempts.rend(); ++each) {
    if (each->falls_back || each->resumed_from != last.resumed_from) break;
    if (!failed_to_load(state, *each)) break;
    ++failures;
    first_s = each->started_s;
  }
  if (failures < 2) return {};
  const bool is_owed = !state.fell_back_since_progress;
  if (is_damaged || last.started_s - first_s >= unnamed_outage_s) {
    return {.is_owed = is_owed, .falls_back = true};
  }
  if (!retries_are_spent && failures < 3) return {};
  return {.is_owed = is_owed,
          .wait = Seconds{std::max(first_s + unnamed_outage_s + 1 - last.stopped->at_s, 0.0)}};
}

}  // namespace shakedown::supervise

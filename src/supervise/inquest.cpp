#include "supervise/inquest.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/json.h"

namespace shakedown::supervise {
namespace {

constexpr Seconds length_of_an_inquest{0.5};
constexpr double shortest_stall_s = 7;

// A pause like an earlier one, such as an evaluation, is not looked into.
double stall_limit_s(const Pace& pace) {
  return std::max(
      {shortest_stall_s, 8 * pace.step_time_s().value_or(0), 1.5 * pace.longest_pause_s()});
}

bool is_any_culprit_at_work(const diagnose::Scene& scene, const diagnose::Finding& finding) {
  return std::ranges::any_of(scene.ranks, [&](const diagnose::RankView& rank) {
    return rank.is_at_work && std::ranges::any_of(finding.culprits, [&](const auto& culprit) {
             return culprit.host == rank.host && culprit.rank == rank.rank;
           });
  });
}

}  // namespace

void Inquest::begin_look() {
  looked_after_s_ = journal_.now_s() - since_s_;
  survey_.emplace(
      fleet_, journal_.state().hosts,
      [&](const std::string& host) { return diagnose::JobChoice{.mark = job_.mark_on(host)}; },
      length_of_an_inquest);
}

void Inquest::end_look() {
  scene_ = survey_->take();
  survey_.reset();
  scene_.still_s = journal_.now_s() - job_.pace().last_step_s().value_or(since_s_);
  // The steps have stopped, so its counts are not just passing through a difference.
  if (scene_.ras) scene_.ras->is_confirmed = true;
  // Whether a host that we cannot reach is lost is for its neighbours to say.
  for (diagnose::HostView& host : scene_.hosts) host.is_silent = false;
  finding_ = diagnose::find_odd_one(scene_);
}

std::optional<JournalEvent> Inquest::follow() {
  const Pace& pace = job_.pace();
  if (pace.due_since_s() != since_s_) {
    since_s_ = pace.due_since_s();
    looked_after_s_ = 0;
    survey_.reset();
    finding_.reset();
    is_reported_ = false;
  }
  const double still_s = journal_.now_s() - since_s_;
  if (!survey_ && pace.last_step_s() &&
      still_s > std::max(stall_limit_s(pace), 1.5 * looked_after_s_)) {
    begin_look();
  }
  if (!survey_ || !survey_->is_over()) return std::nullopt;
  end_look();
  if (is_any_culprit_at_work(scene_, *finding_)) finding_.reset();
  if (!finding_ || finding_->culprits.empty() || std::exchange(is_reported_, true))
    return std::nullopt;
  return with_evidence({.event = EventKind::stalled,
                        .text = "the job stands still, and is left running for now",
                        .step = job_.last_step(),
                        .since_s = since_s_});
}

bool Inquest::has_last_look() {
  if (!std::exchange(is_last_look_, true)) begin_look();
  if (survey_ && survey_->is_over()) end_look();
  return !survey_;
}

JournalEvent Inquest::with_findings(JournalEvent stopped) {
  const std::optional<StopCause> cause = stopped.stop_cause();
  if (!finding_ || scene_.ranks.empty() || since_s_ != job_.pace().due_since_s()) return stopped;
  // The job's own timeout may end a hang before we do.
  const bool has_timed_out = cause == StopCause::crash && !finding_->culprits.empty();
  return cause == StopCause::hang || has_timed_out ? with_evidence(std::move(stopped)) : stopped;
}

JournalEvent Inquest::with_evidence(JournalEvent event) const {
  event.text += ": " + finding_->summary;
  if (!finding_->culprits.empty()) event.host = finding_->culprits[0].host;
  event.details["culprits"] = finding_->culprits;
  event.details["summary"] = finding_->summary;
  event.details["places"] = finding_->places;
  const os::Path folder = os::Path("incidents") / std::to_string(journal_.state().attempts.size());
  try {
    os::write_file_atomically(out_ / folder / diagnose::scene_file_name, to_text(scene_) + "\n");
    event.details["evidence"] = folder.string();
  } catch (const Error& error) {
    event.text += fmt::format(" (the evidence is not kept: {})", error.what());
  }
  return event;
}

}  // namespace shakedown::supervise

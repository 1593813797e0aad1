#include <fmt/format.h>

#include "core/text.h"
#include "fleet/agent/job_processes.h"
#include "supervise/session.h"

namespace shakedown::supervise {
namespace {

// A mount that is away for a moment looks like an empty folder.
constexpr Seconds vanished_folder_patience{40};

}  // namespace

void Session::open_checkpoints() {
  scratch_ = assignment_.scratch;
  if (scratch_.empty()) {
    const std::string& parent = assignment_.job.scratch;
    scratch_ = parent.empty() ? assignment_.out / "scratch"
                              : os::Path(parent) / ("shakedown-" + state().run);
  }
  checkpoints::CheckpointOptions options = assignment_.options.checkpoints;
  options.folder = replace_all(options.folder, "{scratch}", scratch_);
  checkpoints::check_checkpoint_options(options);
  if (options.folder.empty()) return;
  const auto* command = std::get_if<std::string>(&assignment_.job.work);
  options.job = {
      state().run,
      to_text(Json::array({command != nullptr ? *command : "", assignment_.placement.env}))};
  for (const Attempt& attempt : state().attempts) {
    if (!attempt.stopped || attempt.stop_cause() != StopCause::diverged) continue;
    options.spoiled.push_back({attempt.stop_details.first_nan_step.value_or(0), attempt.started_s,
                               attempt.torn_down.value_or(*attempt.stopped).at_s});
  }
  checkpoints_ = std::make_unique<checkpoints::Checkpoints>(options, assignment_.launcher,
                                                            hosts_in_service(), assignment_.out);
}

// A job outlives its supervisor, and another --out has no journal to know of it by.
void Session::require_no_rival() {
  if (job_ || !checkpoints_) return;
  const Json question = {{"folder", checkpoints_->folder()}, {"mark", state().run + "/"}};
  for (const auto& [host, reply] : ask_all(hosts_in_service(), "find_rival", question)) {
    const int process = reply.value("process", 0);
    if (process == 0) continue;
    throw could_not_run(
        fmt::format("a job with another --out still saves to {}: process {} on {}",
                    checkpoints_->folder(), process, host),
        "give that --out to go on with it, or end it with `shakedown supervise stop`");
  }
}

std::optional<checkpoints::ResumePoint> Session::find_resume_point(bool did_not_load) {
  require_no_rival();
  std::optional<checkpoints::ResumePoint> point;
  if (!checkpoints_) point.emplace();
  for (const os::Deadline outage{longest_awaited_outage}; !point && !must_leave();) {
    checkpoints_->prepare_start(hosts_in_service(), did_not_load);
    try {
      wait_until([&] { return (point = checkpoints_->take_resume_point()) || must_leave(); });
    } catch (const Error& error) {
      if (job::trouble_in(error.what()) != Trouble::outage || outage.passed()) throw;
      announcer_.warn(fmt::format("{}; waiting for it to come back", error.what()));
      pause_for(Seconds{5});
    }
  }
  turn();
  return point;
}

std::optional<checkpoints::ResumePoint> Session::await_resume_point(bool did_not_load) {
  std::optional<checkpoints::ResumePoint> point = find_resume_point(did_not_load);
  const auto has_vanished = [&] {
    if (!point || point->checkpoint || state().attempts.empty() || must_leave()) return false;
    const Attempt& last = state().attempts.back();
    return last.resumed_from.has_value() || !last.checkpoints.empty();
  };
  if (has_vanished()) {
    announcer_.warn(
        fmt::format("the last start had a finished checkpoint, and now none is found; unless one "
                    "is back within {}, the job starts from the beginning",
                    format_duration(vanished_folder_patience)));
  }
  for (const os::Deadline patience{vanished_folder_patience};
       has_vanished() && !patience.passed();) {
    pause_for(Seconds{2});
    point = find_resume_point(false);
  }
  return point;
}

void Session::start(const Move& move) {
  pause_for(move.delay);
  if (must_leave() || !all_hosts_answer()) return;
  const std::optional<checkpoints::ResumePoint> point = await_resume_point(move.did_not_load);
  if (!point || must_leave()) return;
  const std::optional<Checkpoint>& from = point->checkpoint;
  const int attempt = static_cast<int>(state().attempts.size()) + 1;
  job::Start order{.placement = assignment_.placement, .scratch = scratch_};
  order.resumed_step = from ? from->step.value_or(0) : 0;
  order.placement.hosts = state().hosts;
  order.placement.env.insert(point->env.begin(), point->env.end());
  order.placement.env["SHAKEDOWN_RESTARTS"] = std::to_string(attempt - 1);
  if (checkpoints_) order.placement.env[agent::job_folder_variable] = checkpoints_->folder();
  std::error_code left_to_the_job;
  std::filesystem::create_directories(scratch_, left_to_the_job);
  decide({.event = EventKind::started,
          .text = fmt::format("start {} on {}, {}", attempt, list_briefly(names_of(state().hosts)),
                              from ? "with the checkpoint " + from->name : "without a checkpoint"),
          .hosts = state().hosts,
          .attempt = attempt,
          .step = from ? from->step : std::nullopt,
          .checkpoint = from ? std::optional(from->name) : std::nullopt,
          .details = {{"falls_back", move.did_not_load}}});
  slow_since_s_.reset();
  has_looked_for_progress_ = false;
  fleet_.hold(job_terms());
  try {
    job_ = std::make_unique<RunningJob>(fleet_, assignment_, journal_, announcer_, order);
  } catch (const Error& error) {
    const bool is_loss = std::ranges::any_of(
        state().hosts, [&](const Host& host) { return fleet_.is_lost(host.name); });
    note({.event = EventKind::stopped,
          .text = error.what(),
          .cause = name_of(is_loss ? StopCause::host_lost : StopCause::interrupted)});
    if (!is_loss) throw;
    return;
  }
  note(watch());
}

int Session::signal_workers(const std::string& host, int signal) {
  if (!job_) return 0;
  return fleet_.call(host, "signal_workers", {{"mark", job_->mark_on(host)}, {"signal", signal}});
}

}  // namespace shakedown::supervise

#include <fmt/format.h>

#include "checkpoints/owner.h"
#include "core/json.h"
#include "core/text.h"
#include "fleet/agent/job_processes.h"
#include "os/random_token.h"
#include "supervise/inquest.h"
#include "supervise/session.h"
#include "supervise/stop.h"

namespace shakedown::supervise {
namespace {

constexpr Seconds running_turn{0.05};
// A mount that is away for a moment looks like an empty folder.
constexpr Seconds vanished_folder_patience{40};
constexpr Seconds mention_missing_steps_after{30};
constexpr const char* no_steps_read = "no step has been read";

// What its status file says, the earlier supervisor saw last.
JournalEvent predecessor_lost(const State& state, const Json& last_status) {
  const auto seen = last_status.get<Status>();
  const bool is_of_this_start = seen.at_s >= state.attempts.back().started_s;
  return {.event = EventKind::stopped,
          .text = "the last supervisor ended while the job ran",
          .cause = name_of(StopCause::supervisor_lost),
          .step = is_of_this_start && seen.at_s >= state.latest_s ? seen.step : std::nullopt,
          .since_s = std::max(seen.at_s, state.latest_s)};
}

JournalEvent stepping_event(const StepRecord& step, double started_s, double now_s) {
  const double took_s = step.step_time_s * static_cast<double>(step.steps);
  return {.event = EventKind::stepping,
          .text = fmt::format("step {} is done, {} after the start", step.step,
                              format_duration(Seconds{now_s - started_s})),
          .step = step.step,
          .since_s = std::max(now_s - took_s, started_s),
          .details = {{"steps", step.steps}}};
}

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
  checkpoint_folder_ = options.folder;
  const auto* command = std::get_if<std::string>(&assignment_.job.work);
  options.job = {
      state().run,
      to_text(Json::array({command != nullptr ? *command : "", assignment_.placement.env}))};
  for (const Attempt& attempt : state().attempts) {
    if (!attempt.stopped || attempt.stop_cause() != StopCause::diverged) continue;
    options.spoiled.push_back({attempt.stop_details.first_nan_step.value_or(0), attempt.started_s,
                               attempt.torn_down.value_or(*attempt.stopped).at_s});
  }
  checkpoints_ = std::make_unique<checkpoints::Checkpoints>(
      options, assignment_.launcher, hosts_in_service(), assignment_.out.string());
}

void Session::take_over() {
  const std::string job = digest_of(assignment_.job);
  if (state().ended && state().ended->ending() == Ending::finished) {
    throw bad_input({assignment_.out.string()}, "holds the journal of another, finished job",
                    "give this one a new --out");
  }
  const bool is_new = state().run.empty();
  if (!is_new && is_digest_of(state().job, assignment_.job) == false)
    announcer_.warn("the command has changed since the last start");
  const bool was_running = !state().attempts.empty() && !state().attempts.back().stopped;
  if (was_running) predecessor_loss_ = predecessor_lost(state(), read_status(assignment_.out));
  decide({.event = EventKind::began,
          .text = is_new ? "supervision begins" : "supervision goes on",
          .hosts = assignment_.placement.hosts,
          .spares = assignment_.spares,
          .format = journal_format,
          .version = SHAKEDOWN_VERSION,
          .run = is_new ? os::random_token(16) : state().run,
          .job = job});
  if (assignment_.outlives_supervisor) {
    fleet_.succeed(state().run);
    note_launcher(assignment_.out, assignment_.launcher);
  }
  for (const std::string& host : assignment_.cleared) {
    if (!state().is_out(host)) {
      announcer_.warn(fmt::format("--clear {} does nothing: no such host is cordoned", host));
      continue;
    }
    decide({.event = EventKind::cleared, .text = host + " is cleared, as asked", .host = host});
  }
  const int fewest_slots = std::ranges::min(state().hosts, {}, &Host::slots).slots;
  for (const Host& spare : state().spares) {
    if (spare.slots >= fewest_slots) continue;
    announcer_.warn(fmt::format(
        "the spare {} can replace no host: it has slots={}, and the job's hosts have {}",
        spare.name, spare.slots, fewest_slots));
  }
  for (const Host& host : hosts_in_service()) fleet_.connect(host.name);
  open_checkpoints();
}

// A job outlives its supervisor, and another --out has no journal to know of it by.
void Session::require_no_rival() {
  if (job_ || checkpoint_folder_.empty()) return;
  const Json question = {{"folder", checkpoint_folder_}, {"mark", state().run + "/"}};
  for (const auto& [host, reply] : ask_all(hosts_in_service(), "find_rival", question)) {
    const int process = reply.value("process", 0);
    if (process == 0) continue;
    throw could_not_run(
        fmt::format("a job with another --out still saves to {}: process {} on {}",
                    checkpoint_folder_, process, host),
        "give that --out to go on with it, or end it with `shakedown supervise stop`");
  }
}

std::optional<checkpoints::ResumePoint> Session::find_resume_point(bool did_not_load) {
  require_no_rival();
  std::optional<checkpoints::ResumePoint> point;
  for (const os::Deadline outage{longest_awaited_outage}; !point && !must_leave();) {
    checkpoints_->prepare_start(hosts_in_service(), did_not_load);
    try {
      wait_until([&] { return (point = checkpoints_->resume_point()) || must_leave(); });
    } catch (const Error& error) {
      if (job::trouble_in(error.what()) != Trouble::outage || outage.passed()) throw;
      announcer_.warn(fmt::format("{}; waiting for it to come back", error.what()));
      const os::Deadline retry{Seconds{5}};
      wait_until([&] { return retry.passed() || must_leave(); });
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
    const os::Deadline retry{Seconds{2}};
    wait_until([&] { return retry.passed() || must_leave(); });
    point = find_resume_point(false);
  }
  return point;
}

void Session::start(const Move& move) {
  const os::Deadline backoff{move.delay};
  wait_until([&] { return backoff.passed() || must_leave(); });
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
  if (!checkpoint_folder_.empty()) {
    order.placement.env[agent::job_folder_variable] = checkpoint_folder_;
  }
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
    job_ = std::make_unique<RunningJob>(fleet_, assignment_, journal_, order);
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

JournalEvent Session::watch() {
  Inquest inquest{fleet_, *job_, journal_, assignment_.out};
  while (true) {
    for (const StepRecord& step : job_->listen(os::Deadline{running_turn})) {
      const Attempt& attempt = state().attempts.back();
      if (job_->first_step_is_new() || !attempt.working_since_s) {
        JournalEvent event = stepping_event(step, attempt.started_s, now_s());
        event.details["transport"] = job_->transport();
        note(std::move(event));
        announcer_.withdraw(no_steps_read);
      }
      observer_.on_step(step, now_s());
    }
    if (checkpoints_->writing() || fleet_.is_deaf()) job_->pace().excuse(now_s());
    if (std::optional<JournalEvent> event = reason_to_stop()) {
      if (event->stop_cause() == StopCause::finished && !state().has_stepped()) {
        announcer_.withdraw(no_steps_read);
        announcer_.warn(fmt::format(
            "{}, so the goodput is unknown, and so is whether the job reached its end: {}",
            no_steps_read, job_->why_no_steps()));
      }
      if (event->stop_cause() == StopCause::hang)
        wait_until([&] { return inquest.has_last_look() || must_leave(); });
      return inquest.with_findings(std::move(*event));
    }
    if (std::optional<JournalEvent> event = inquest.follow()) note(std::move(*event));
    turn();
    if (std::optional<JournalEvent> event = next_consequence(state())) note(std::move(*event));
    warn_of_missing_steps();
  }
}

void Session::warn_of_missing_steps() {
  const Seconds waited{now_s() - state().attempts.back().started_s};
  const std::optional<Seconds> limit = assignment_.options.start_limit;
  if (job_->pace().has_ever_stepped() ||
      waited < std::min(mention_missing_steps_after, limit.value_or(Seconds::max()) / 2)) {
    return;
  }
  announcer_.warn(fmt::format(
      "{} yet. Until one is, slowdowns, NaN losses and the goodput are not watched, and {}: {}",
      no_steps_read,
      limit ? "the job will be taken for hung after " + format_duration(*limit)
            : "a hang is noticed only if the job stops printing, writing and working",
      job_->why_no_steps()));
}

std::optional<JournalEvent> Session::reason_to_stop() {
  if (std::optional<JournalEvent> event = job_->end()) {
    if (!is_closing_) return event;
    return job_->stopped_event(StopCause::deadline,
                               "the job ended once its last checkpoint was asked for");
  }
  if (is_past_deadline_) return job_->stopped_event(StopCause::deadline, "the deadline has come");
  if (is_interrupted_) {
    return job_->stopped_event(StopCause::interrupted, "the supervisor was told to stop");
  }
  return stop_for_slowness();
}

int Session::signal_workers(const std::string& host, int signal) {
  if (!job_) return 0;
  return fleet_.call(host, "signal_workers", {{"mark", job_->mark_on(host)}, {"signal", signal}});
}

}  // namespace shakedown::supervise

#include "supervise/running_job.h"

#include <fmt/format.h>

#include "core/text.h"

namespace shakedown::supervise {
namespace {

os::Path output_file_of(const Assignment& assignment, int attempt) {
  return assignment.out / "output" / fmt::format("start-{}.log", attempt);
}

// It says so at once, and takes seconds more to exit.
bool is_mpirun_giving_up(const std::string& line) {
  return line.starts_with("Primary job") && contains(line, "terminated normally, but");
}

}  // namespace

RunningJob::RunningJob(launch::Fleet& fleet, const Assignment& assignment,
                       const JournalWriter& journal, StartOrder order)
    : fleet_(fleet),
      assignment_(assignment),
      journal_(journal),
      order_(std::move(order)),
      pace_(assignment.options, journal.state()),
      output_(output_file_of(assignment, order_.attempt), assignment.job.step_pattern,
              order_.resumed_step),
      transport_(fleet, assignment.job, order_.placement),
      job_(start_job(fleet, assignment, order_)) {
  if (job_.follower) output_.read_steps_from(*job_.follower);
  for (const Host& host : order_.placement.hosts) {
    sentries_[host.name] =
        fleet.ask(host.name, "watch_job", {{"mark", order_.mark_on(assignment, host.name)}});
  }
}

std::vector<StepRecord> RunningJob::listen(const os::Deadline& deadline) {
  std::vector<StepRecord> steps;
  while (const std::optional<launch::Event> event = job_.gang->next_event(deadline)) {
    handle(*event, steps);
    if (!steps.empty() || !std::holds_alternative<launch::OutputLine>(event->what)) break;
  }
  hear_from_sentries();
  return steps;
}

void RunningJob::handle(const launch::Event& event, std::vector<StepRecord>& steps) {
  if (const auto* line = std::get_if<launch::OutputLine>(&event.what)) {
    transport_.read(event.host, line->text);
    for (const StepRecord& step :
         output_.read(event.host, job_.gang->label(line->process), *line)) {
      pace_.add_step(step, journal_.now_s());
      last_step_ = step.step;
      steps.push_back(step);
    }
    if (!crash_ && !assignment_.watch_only && is_mpirun_giving_up(line->text)) {
      crash_ = Fallen{};
    }
  } else if (const auto* lost = std::get_if<launch::HostLost>(&event.what)) {
    if (!lost_host_) lost_host_ = {event.host, lost->cause};
  } else if (const auto& end = std::get<launch::ProcessEnd>(event.what); end.status.code != 0) {
    const Fallen fallen{{event.host, job_.gang->label(end.process), end.status, journal_.now_s()},
                        end.process};
    if (!crash_) crash_ = fallen;
    if (!starts_own_ranks(assignment_.job)) fallen_.push_back(fallen);
  } else if (output_.prints_steps(end.process) || job_.follower) {
    pace_.expect_no_more_steps();
  }
}

void RunningJob::hear_from_sentries() {
  for (auto sentry = sentries_.begin(); sentry != sentries_.end();) {
    auto& [host, request] = *sentry;
    try {
      if (fleet_.is_answered(request)) {
        take_news(host, fleet_.await(request, os::Deadline{Seconds{0}}).get<agent::JobNews>());
        request = fleet_.ask(host, "watch_job", {{"mark", order_.mark_on(assignment_, host)}});
      }
      ++sentry;
    } catch (const Error&) {
      // The gang misses the loss of a host on which it has started nothing itself.
      const std::optional<Error> loss = fleet_.loss(host);
      if (loss && !lost_host_ && starts_own_ranks(assignment_.job)) {
        lost_host_ = {host, loss->what()};
      }
      sentry = sentries_.erase(sentry);
    }
  }
}

void RunningJob::take_news(const std::string& host, const agent::JobNews& news) {
  stopped_.erase(host);
  if (news.stopped) stopped_[host] = *news.stopped;
  for (const agent::RankEnd& end : news.ended) {
    if (assignment_.watch_only || (end.status && end.status->code == 0)) continue;
    Fallen fallen{{host, end.name, end.status, journal_.now_s()}};
    if (job_.commands.contains(host)) fallen.speaker = job_.commands.at(host);
    // Before the first step it may be a helper of the job's script, which is allowed to fail.
    const bool is_crash = end.status && (last_step_ || end.status->signal);
    if (is_crash && !crash_) crash_ = fallen;
    if (end.status || last_step_) fallen_.push_back(fallen);
  }
}

Casualty RunningJob::with_last_words(const Fallen& fallen) const {
  Casualty casualty = fallen.casualty;
  if (fallen.speaker) output_.add_last_words(*fallen.speaker, casualty);
  return casualty;
}

JournalEvent RunningJob::stopped_event(const std::string& cause, std::string text,
                                       std::optional<std::string> host) const {
  JournalEvent event{.event = event_kind::stopped,
                     .text = std::move(text),
                     .cause = cause,
                     .host = std::move(host),
                     .step = last_step_};
  if (stop_cause::is_failure(cause)) event.since_s = pace_.last_step_s();
  event.details = {{"step_time_s", pace_.step_time_s()}, {"longest_gap_s", pace_.longest_gap_s()}};
  return event;
}

std::optional<JournalEvent> RunningJob::hang() const {
  const auto hung = [&](const char* what, Seconds limit, const std::optional<std::string>& host,
                        const std::string& subject) {
    JournalEvent event = stopped_event(
        stop_cause::hang, fmt::format("{} {} for {}", subject, what, format_duration(limit)), host);
    event.since_s = event.since_s.value_or(journal_.now_s() - limit.count());
    event.details["limit_s"] = limit.count();
    return event;
  };
  for (const auto& [host, process] : stopped_) {
    if (process.for_s < pace_.stopped_limit().count()) continue;
    return hung("has been stopped", pace_.stopped_limit(), host,
                fmt::format("{} on {}", process.name, host));
  }
  const std::optional<Seconds> limit = pace_.hang_limit();
  if (!limit || !pace_.hangs_at(journal_.now_s())) return std::nullopt;
  return hung("has made no step", *limit, std::nullopt, "the job");
}

std::optional<JournalEvent> RunningJob::end() {
  if (lost_host_) {
    const auto& [host, cause] = *lost_host_;
    JournalEvent event = stopped_event(stop_cause::host_lost, cause, host);
    if (!event.since_s && fleet_.fell_silent(host)) {
      event.since_s = journal_.now_s() - assignment_.options.silence_limit.count();
    }
    return event;
  }
  if (crash_ && !crash_->casualty.status) {
    return stopped_event(stop_cause::crash, "mpirun says that a rank has failed");
  }
  if (crash_) {
    return stopped_event(stop_cause::crash, describe(with_last_words(*crash_)),
                         crash_->casualty.host);
  }
  if (has_ended()) return stopped_event(stop_cause::finished, "every process ended well");
  if (transport_.should_stop(last_step_.has_value())) {
    for (const TransportFault& fault : transport_faults()) {
      has_wrong_transport_ = true;
      JournalEvent event = stopped_event(stop_cause::transport, fault.cause);
      event.details["next_step"] = fault.next_step;
      return event;
    }
  }
  return assignment_.watch_only ? std::nullopt : hang();
}

bool RunningJob::may_say_more(Seconds since_end, bool is_repeated) const {
  if (!crash_ || lost_host_ || (has_ended() && !starts_own_ranks(assignment_.job))) return false;
  const std::optional<os::ExitStatus>& status = crash_->casualty.status;
  const bool was_killed = status && status->code > 128 && !fallen_.empty();
  return since_end < Seconds{was_killed ? 0.1 : is_repeated ? 2 : 0.5};
}

Symptoms RunningJob::symptoms(const std::map<std::string, std::string>& stopped) const {
  const std::size_t host_count = order_.placement.hosts.size();
  if (has_wrong_transport_) {
    const std::vector<TransportFault> faults = transport_faults();
    if (faults.empty() || 2 * faults[0].hosts.size() >= host_count) return {};
    return {faults[0].hosts, "transport", faults[0].cause, true};
  }
  std::vector<Casualty> casualties;
  casualties.reserve(fallen_.size());
  for (const Fallen& fallen : fallen_) casualties.push_back(with_last_words(fallen));
  Symptoms symptoms = read_symptoms(casualties, stopped, host_count);
  // Its agent ended. If the host answers again, that is all there is against it.
  if (lost_host_) symptoms = {{lost_host_->first}, "lost", lost_host_->second};
  return symptoms;
}

void RunningJob::collect_remains() {
  std::vector<StepRecord> steps;
  for (const launch::Event& event : job_.gang->stop(Seconds{0})) {
    if (std::holds_alternative<launch::OutputLine>(event.what)) handle(event, steps);
  }
  for (const auto& [host, request] : std::exchange(sentries_, {})) {
    try {
      fleet_.await(request, os::Deadline{Seconds{0}});
    } catch (const Error&) {
      continue;  // Only so that the fleet forgets the request.
    }
  }
}

}  // namespace shakedown::supervise

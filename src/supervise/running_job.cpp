#include "supervise/running_job.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "core/json.h"
#include "core/text.h"
#include "job/step_clock/step_clock.h"
#include "supervise/saved_output.h"

namespace shakedown::supervise {
namespace {

// It says so at once, and takes seconds more to exit.
bool is_mpirun_giving_up(const std::string& line) {
  return line.starts_with("Primary job") && contains(line, "terminated normally, but");
}

// As "Received SIGUSR1, saving", where that is our own request to save and go on.
bool acknowledges_request(const std::string& line, const checkpoints::CheckpointOptions& options) {
  const int signal = options.request.signal.value_or(0);
  if (signal == options.exit_signal || (signal != SIGUSR1 && signal != SIGUSR2)) return false;
  return contains(line, signal == SIGUSR1 ? "SIGUSR1" : "SIGUSR2") && !contains(line, "xiting") &&
         !contains(line, "death signal");
}

// Other trainers mean nothing by Megatron's exit codes.
bool may_be_megatrons(const StepLog& log) {
  return log.framework != "huggingface" && log.framework != "torchtitan" &&
         log.framework != "maxtext";
}

// As far as a log of every hundredth step can tell.
bool is_short_of_its_total(const StepLog& log) {
  if (!log.total_steps || log.records.empty()) return false;
  const StepRecord& last = log.records.back();
  const std::int64_t gap = log.records.size() > 1 ? last.step - log.records.rbegin()[1].step : 0;
  return last.step + std::max(last.steps, gap) <= *log.total_steps;
}

}  // namespace

RunningJob::RunningJob(fleet::Fleet& fleet, const Assignment& assignment,
                       const JournalWriter& journal, StartOrder order)
    : fleet_(fleet),
      assignment_(assignment),
      journal_(journal),
      order_(std::move(order)),
      pace_(assignment.options, journal.state()),
      output_(output_file_of(assignment.out, order_.attempt), assignment.job.step_pattern,
              order_.resumed_step),
      transport_(fleet, assignment.job, order_.placement),
      job_(start_job(fleet, assignment, order_)) {
  if (job_.follower) output_.read_steps_from(*job_.follower);
  for (const Host& host : order_.placement.hosts) {
    sentries_[host.name] =
        fleet.ask(host.name, "watch_job", {{"mark", order_.mark_on(assignment, host.name)}});
  }
}

void RunningJob::recall(const SavedOutput& saved) {
  std::map<std::string, fleet::ProcessId> processes;
  for (const auto& [process, label] : job_.gang->labels()) processes[label] = process;
  // A crash or a signal that the earlier supervisor heard of still explains an exit with 0.
  const auto hear = [&](const SavedOutput::Line& said, bool is_step) {
    if (!processes.contains(said.label)) return;
    // With --per host, all commands have one label.
    const auto own = job_.commands.find(said.host);
    const bool is_own = own != job_.commands.end() && job_.gang->label(own->second) == said.label;
    const fleet::OutputLine line{is_own ? own->second : processes.at(said.label), said.at_s, false,
                                 said.text};
    const double heard_s = journal_.now_s() - (saved.until_s.at(said.host) - said.at_s);
    if (is_step) return words_.hear_step(line, heard_s);
    using Stage = LastWords::Stage;
    const Stage stage = output_.log().records.empty() ? Stage::without_steps : Stage::stepping;
    words_.hear(line, heard_s, has_taken_last_step() ? Stage::done : stage);
  };
  last_step_ = output_.recall(
      saved, job_.follower ? std::optional(job_.gang->label(*job_.follower)) : std::nullopt, hear);
  records_ = output_.log().records.size();
  pace_.begin_anew(journal_.now_s());
  for (const StepRecord& step : output_.log().records) pace_.add_step(step, journal_.now_s());
  if (has_taken_last_step()) pace_.expect_no_more_steps();
}

std::vector<StepRecord> RunningJob::listen(const os::Deadline& deadline) {
  std::vector<StepRecord> steps;
  while (const std::optional<fleet::Event> event = job_.gang->next_event(deadline)) {
    handle(*event, steps);
    if (!steps.empty() || !std::holds_alternative<fleet::OutputLine>(event->what)) break;
  }
  hear_from_sentries();
  return steps;
}

void RunningJob::handle(const fleet::Event& event, std::vector<StepRecord>& steps) {
  if (const auto* line = std::get_if<fleet::OutputLine>(&event.what)) {
    take_line(event.host, *line, steps);
  } else if (const auto* lost = std::get_if<fleet::HostLost>(&event.what)) {
    if (!lost_host_) lost_host_ = {event.host, lost->cause};
  } else {
    take_end(event.host, std::get<fleet::ProcessEnd>(event.what));
  }
}

void RunningJob::take_line(const std::string& host, const fleet::OutputLine& line,
                           std::vector<StepRecord>& steps) {
  const double now_s = journal_.now_s();
  transport_.read(host, line.text);
  const std::string& label = job_.gang->label(line.process);
  const std::vector<StepRecord> fresh = output_.read(host, label, line);
  if (output_.has_taken_steps_back()) {
    pace_.forget_steps();
    trainers_loss_ = {};
    records_ = 0;
    first_step_is_new_ = true;
  }
  for (const StepRecord& step : fresh) {
    pace_.add_step(step, now_s);
    last_step_ = step.step;
    steps.push_back(step);
  }
  if (!first_nan_step_) first_nan_step_ = output_.nan_weights_since();
  if (!first_nan_step_) {
    first_nan_step_ = lasting_nan_since(output_.log(), journal_.state().attempts.back());
  }
  if (!first_nan_step_ && last_step_) {
    first_nan_step_ = trainers_loss_.lasting_nan_since(line.text, *last_step_);
  }
  // While the step clock leads, the log's steps are no news.
  const StepLog& log = output_.log();
  const bool is_logged_step = std::exchange(records_, log.records.size()) < log.records.size();
  steps_since_record_ = is_logged_step ? 0 : steps_since_record_ + fresh.size();
  if (is_logged_step || !fresh.empty()) {
    pace_.add_life(now_s);
    words_.hear_step(line, now_s);
    if (hidden_crash_ && now_s - hidden_crash_->casualty.at_s > 1) hidden_crash_.reset();
    if (has_taken_last_step()) pace_.expect_no_more_steps(job::is_read_from_a_bar(log));
  } else if (label != job::step_clock_label) {
    pace_.add_life(now_s);
    using Stage = LastWords::Stage;
    const Stage stage = pace_.has_ever_stepped() ? Stage::stepping : Stage::without_steps;
    if (!acknowledges_request(line.text, assignment_.options.checkpoints)) {
      words_.hear(line, now_s, has_taken_last_step() ? Stage::done : stage);
    }
  }
  if (!crash_ && !assignment_.watch_only && is_mpirun_giving_up(line.text)) crash_ = Fallen{};
}

// Only once, in case the signal was a helper's and the job never saves its last step.
bool RunningJob::has_missed_last_save() const {
  const std::vector<Attempt>& attempts = journal_.state().attempts;
  const auto holds_last_step = [&](const SavedCheckpoint& saved) {
    return saved.step >= last_step_;
  };
  const auto ended_there = [&](const Attempt& attempt) {
    return attempt.stopped && attempt.stopped->step == last_step_;
  };
  return !assignment_.options.checkpoints.folder.empty() &&
         std::ranges::none_of(attempts.back().checkpoints, holds_last_step) &&
         std::ranges::none_of(attempts, ended_there);
}

void RunningJob::take_end(const std::string& host, const fleet::ProcessEnd& end) {
  // After a signal, other ranks may still be saving.
  const bool was_signalled = words_.eviction() && !has_taken_last_step();
  const bool has_failed = end.status.code != 0 || (!assignment_.watch_only && !was_signalled &&
                                                   words_.tells_of_crash(end.process));
  if (has_failed) {
    const Fallen fallen{{host, job_.gang->label(end.process), end.status, journal_.now_s()},
                        end.process};
    if (!crash_) crash_ = fallen;
    if (!starts_own_ranks(assignment_.job)) fallen_.push_back(fallen);
  } else if (!was_signalled && (output_.prints_steps(end.process) || job_.follower)) {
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
  if (news.activity == agent::Activity::at_work) pace_.add_life(journal_.now_s());
  if (news.activity == agent::Activity::busy) pace_.add_busy(journal_.now_s());
  hosts_with_tee_.erase(host);
  if (news.watches_tee) hosts_with_tee_.insert(host);
  for (const agent::RankEnd& end : news.ended) {
    if (assignment_.watch_only || (end.status && end.status->code == 0)) continue;
    Fallen fallen{{host, end.name, end.status, journal_.now_s()}};
    if (job_.commands.contains(host)) fallen.speaker = job_.commands.at(host);
    if (end.is_behind_tee) {
      if (end.status) hidden_crash_ = fallen;
      continue;
    }
    // Before the first step it may be a helper of the job's script, which is allowed to fail.
    const bool is_crash = end.status && (last_step_ || end.status->signal);
    if (is_crash && !crash_) crash_ = fallen;
    if (end.status || last_step_) fallen_.push_back(fallen);
  }
}

Casualty RunningJob::with_last_words(const Fallen& fallen) const {
  Casualty casualty = fallen.casualty;
  if (fallen.speaker) words_.add_to(*fallen.speaker, casualty);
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
  event.details = {{"step_time_s", pace_.step_time_s()},
                   {"longest_gap_s", pace_.longest_gap_s()},
                   {"longest_pause_s", pace_.longest_pause_s()},
                   {"total_steps", output_.log().total_steps},
                   {"transport", transport()}};
  return event;
}

std::optional<std::string> RunningJob::transport() const {
  std::optional<std::string> seen;
  for (const HostTransport& host : transport_.proof().hosts) {
    if (host.transport == transport::unknown) continue;
    if (!seen || transport::is_tcp(*seen)) seen = host.transport;
  }
  return seen;
}

std::optional<JournalEvent> RunningJob::hang() const {
  const double now_s = journal_.now_s();
  if (fleet_.is_deaf()) return std::nullopt;
  const auto hung = [&](std::string text, Seconds limit, const std::optional<std::string>& host) {
    JournalEvent event = stopped_event(stop_cause::hang, std::move(text), host);
    event.since_s = event.since_s.value_or(now_s - limit.count());
    event.details["limit_s"] = limit.count();
    return event;
  };
  const Seconds stop_limit = pace_.stopped_limit();
  // A job that steps on does not need the process.
  const bool steps_on = now_s - pace_.last_step_s().value_or(0) < stop_limit.count() / 2;
  for (const auto& [host, process] : stopped_) {
    if (steps_on || process.for_s < stop_limit.count()) continue;
    return hung(fmt::format("{} on {} has been stopped for {}", process.name, host,
                            format_duration(stop_limit)),
                stop_limit, host);
  }
  const std::optional<Hang> found = pace_.hang_at(now_s);
  if (!found) return std::nullopt;
  return hung("the job " + found->what, found->limit, std::nullopt);
}

std::optional<JournalEvent> RunningJob::divergence() const {
  if (!first_nan_step_ || assignment_.watch_only) return std::nullopt;
  JournalEvent event = stopped_event(
      stop_cause::diverged,
      fmt::format("the loss stays NaN or infinite, and may have been so since step {}",
                  *first_nan_step_));
  event.details["first_nan_step"] = *first_nan_step_;
  return event;
}

bool RunningJob::has_taken_last_step() const {
  // Ticks may lag a little. If many follow, the total was that of a bar that prepared data.
  constexpr std::size_t most_late_ticks = 10;
  const StepLog& log = output_.log();
  return log.total_steps && !log.records.empty() && log.records.back().step >= *log.total_steps &&
         steps_since_record_ <= most_late_ticks;
}

std::optional<JournalEvent> RunningJob::clean_end() {
  if (!last_news_) last_news_.emplace(Seconds{5});
  if (!hosts_with_tee_.empty() && !last_news_->passed()) return std::nullopt;
  const StepLog& log = output_.log();
  const bool is_short = is_short_of_its_total(log) && output_.end() != RunEnd::total;
  const std::optional<std::string> eviction = words_.eviction();
  if (eviction && (!has_taken_last_step() || has_missed_last_save()) && !assignment_.watch_only) {
    was_evicted_ = true;
    return stopped_event(stop_cause::crash, "the job exited with 0 after it was told to stop: " +
                                                in_quotes(*eviction));
  }
  if (hidden_crash_) {
    // A script ends the monitors that it has started in the background.
    const int signal = hidden_crash_->casualty.status.value_or(os::ExitStatus{}).code - 128;
    if (is_short || (signal != SIGTERM && signal != SIGINT && signal != SIGPIPE)) {
      crash_ = hidden_crash_;
      fallen_.push_back(*hidden_crash_);
      return stopped_event(stop_cause::crash,
                           "behind a tee, " + describe(with_last_words(*hidden_crash_)),
                           hidden_crash_->casualty.host);
    }
  }
  if (!is_short) return stopped_event(stop_cause::finished, "every process ended well");
  JournalEvent event = stopped_event(
      stop_cause::finished,
      fmt::format("the job stopped early, at step {} of {}; it exited with 0 and showed no sign of "
                  "a crash or a signal, so it is not restarted",
                  log.records.back().step, log.total_steps.value_or(0)));
  event.details["is_early"] = true;
  return event;
}

std::optional<JournalEvent> RunningJob::end() {
  if (std::optional<JournalEvent> event = divergence()) return event;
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
  if (has_ended()) return clean_end();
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
  if (was_evicted_) return {.text = "the job was told to stop", .trouble = trouble::evicted};
  std::vector<Casualty> casualties;
  casualties.reserve(fallen_.size());
  for (const Fallen& fallen : fallen_) casualties.push_back(with_last_words(fallen));
  Symptoms symptoms = read_symptoms(casualties, stopped, host_count);
  if (crash_) casualties.push_back(with_last_words(*crash_));
  explain(symptoms, casualties, may_be_megatrons(output_.log()));
  // Its agent ended. If the host answers again, that is all there is against it.
  if (lost_host_) symptoms = {{lost_host_->first}, "lost", lost_host_->second};
  return symptoms;
}

void RunningJob::collect_remains() {
  std::vector<StepRecord> steps;
  for (const fleet::Event& event : job_.gang->stop(Seconds{0})) {
    if (std::holds_alternative<fleet::OutputLine>(event.what)) handle(event, steps);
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

#include "supervise/running_job.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <functional>

#include "core/json.h"
#include "core/text.h"
#include "os/progress.h"

namespace shakedown::supervise {
namespace {

constexpr std::size_t most_unsaved_output_bytes = std::size_t{64} << 20;
constexpr std::uintmax_t output_part_bytes = std::uintmax_t{256} << 20;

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

job::Start last_start_of(const State& state, const os::Path& out, job::Start start, Spool& file) {
  start.mark = fmt::format("{}/{}/", state.run, state.attempts.size());
  start.output_file = output_file_of(out, state.attempts.size());
  start.keep = [&file](const std::string& line) { file.add(line); };
  return start;
}

}  // namespace

RunningJob::RunningJob(fleet::Fleet& fleet, const Assignment& assignment,
                       const JournalWriter& journal, Announcer& announcer, job::Start start)
    : fleet_(fleet),
      assignment_(assignment),
      journal_(journal),
      announcer_(announcer),
      pace_(assignment.options, journal.state()),
      output_file_(output_file_of(assignment.out, journal.state().attempts.size()),
                   output_part_bytes),
      job_(fleet, assignment.job,
           last_start_of(journal.state(), assignment.out, std::move(start), output_file_)) {
  for (const Host& host : job_.hosts()) {
    sentries_[host.name] = fleet.ask(host.name, "watch_job", {{"mark", mark_on(host.name)}});
  }
}

job::LastWords::Stage RunningJob::stage(bool has_stepped) const {
  using enum job::LastWords::Stage;
  return has_taken_last_step() ? done : has_stepped ? stepping : without_steps;
}

// The earlier supervisor has warned of what it could not read.
void RunningJob::recall(const SavedOutput& saved) {
  for (const SavedOutput::Line& said : saved.lines) {
    const std::optional<fleet::ProcessId> process = job_.process_of(said.host, said.label);
    const fleet::OutputLine line{process.value_or(0), said.at_s, false, said.text};
    const job::StepNews news = job_.output().read(said.host, said.label, line);
    if (!process) continue;
    // A crash or a signal that it heard of still explains an exit with 0.
    const double heard_s = journal_.now_s() - (saved.until_s.at(said.host) - said.at_s);
    if (news.logged.empty()) {
      words_.hear(line, heard_s, stage(!log().records.empty()));
    } else {
      words_.hear_step(line, heard_s);
    }
  }
  pace_.begin_anew(journal_.now_s());
  for (const StepRecord& step : steps_.after({.logged = log().records})) {
    pace_.add_step(step, journal_.now_s());
    last_step_ = step.step;
  }
  if (has_taken_last_step()) pace_.expect_no_more_steps();
}

std::vector<StepRecord> RunningJob::listen(const os::Deadline& deadline) {
  bool has_news = false;
  job_.listen(deadline, {std::bind_front(&RunningJob::take_line, this),
                         [&](const std::string& host, const fleet::ProcessEnd& end) {
                           has_news = true;
                           take_end(host, end);
                         },
                         [&](const std::string& host, const fleet::HostLost& lost) {
                           has_news = true;
                           if (!lost_host_) lost_host_ = {host, lost.cause};
                         },
                         [&] { return has_news || !new_steps_.empty(); }});
  hear_from_sentries();
  return std::exchange(new_steps_, {});
}

void RunningJob::save_output(bool at_end) {
  const std::optional<Error> error = output_file_.flush();
  if (!error) return;
  announcer_.warn(*error,
                  ". The job goes on, and what the file does not take is shown on standard error");
  if (at_end || output_file_.waiting_bytes() > most_unsaved_output_bytes) {
    os::progress::note(trim(output_file_.take_waiting()));
  }
}

void RunningJob::take_line(const std::string& /*host*/, const fleet::OutputLine& line,
                           const job::StepNews& news) {
  const double now_s = journal_.now_s();
  if (news.misread && !std::exchange(has_misread_, true)) {
    announcer_.warn(fmt::format("{}: a step cannot be read: {}", to_string(news.misread->where),
                                news.misread->what()));
  }
  if (news.takes_back && !job_.output().ticks().is_ready()) {
    pace_.forget_steps();
    slow_watch_.forget_steps();
    trainers_loss_ = {};
    first_step_is_new_ = true;
  }
  const std::vector<StepRecord> fresh = steps_.after(news);
  for (const StepRecord& step : fresh) {
    pace_.add_step(step, now_s);
    slow_watch_.add_step(step);
    last_step_ = step.step;
    new_steps_.push_back(step);
  }
  if (!first_nan_step_) first_nan_step_ = steps_.lasting_nan_since();
  if (!first_nan_step_) {
    first_nan_step_ = lasting_nan_since(log(), journal_.state().attempts.back());
  }
  if (!first_nan_step_ && last_step_) {
    first_nan_step_ = trainers_loss_.lasting_nan_since(line.text, *last_step_);
  }
  // While the step clock leads, the log's steps are no news.
  const bool is_logged_step = !news.logged.empty();
  steps_since_record_ = is_logged_step ? 0 : steps_since_record_ + fresh.size();
  if (is_logged_step || !fresh.empty()) {
    pace_.add_life(now_s);
    words_.hear_step(line, now_s);
    if (hidden_crash_ && now_s - hidden_crash_->casualty.at_s > 1) hidden_crash_.reset();
    if (has_taken_last_step()) pace_.expect_no_more_steps(job::is_read_from_a_bar(log()));
  } else if (!news.is_tick) {
    pace_.add_life(now_s);
    if (!acknowledges_request(line.text, assignment_.options.checkpoints)) {
      words_.hear(line, now_s, stage(pace_.has_ever_stepped()));
    }
  }
  if (!crash_ && !assignment_.watch_only && is_mpirun_giving_up(line.text)) crash_ = Fallen{};
}

// Only once, in case the signal was a helper's and the job never saves its last step.
bool RunningJob::has_missed_last_save() const {
  const std::vector<Attempt>& attempts = journal_.state().attempts;
  const auto holds_last_step = [&](const CheckpointSeen& saved) {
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
    const Fallen fallen{{host, job_.label(end.process), end.status, journal_.now_s()}, end.process};
    if (!crash_) crash_ = fallen;
    if (!job::starts_own_ranks(assignment_.job)) fallen_.push_back(fallen);
  } else if (!was_signalled &&
             (job_.output().prints_steps(host, job_.label(end.process)) || job_.has_step_file())) {
    pace_.expect_no_more_steps();
  }
}

void RunningJob::hear_from_sentries() {
  for (auto sentry = sentries_.begin(); sentry != sentries_.end();) {
    auto& [host, request] = *sentry;
    try {
      if (fleet_.is_answered(request)) {
        take_news(host, fleet_.await(request, os::Deadline{Seconds{0}}).get<agent::JobNews>());
        request = fleet_.ask(host, "watch_job", {{"mark", mark_on(host)}});
      }
      ++sentry;
    } catch (const Error&) {
      // The gang misses the loss of a host on which it has started nothing itself.
      const std::optional<Error> loss = fleet_.loss(host);
      if (loss && !lost_host_ && job::starts_own_ranks(assignment_.job)) {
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
    Fallen fallen{{host, end.name, end.status, journal_.now_s()}, job_.command_on(host)};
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

JournalEvent RunningJob::stopped_event(StopCause cause, std::string text, StopDetails details,
                                       std::optional<std::string> host) const {
  JournalEvent event{.event = EventKind::stopped,
                     .text = std::move(text),
                     .cause = name_of(cause),
                     .host = std::move(host),
                     .step = last_step_};
  if (event.is_failure()) event.since_s = pace_.last_step_s();
  details.step_time_s = pace_.step_time_s();
  details.longest_gap_s = pace_.longest_gap_s();
  details.longest_pause_s = pace_.longest_pause_s();
  details.total_steps = log().total_steps;
  details.transport = transport();
  event.details = details;
  return event;
}

std::optional<std::string> RunningJob::transport() const {
  std::optional<std::string> seen;
  for (const HostTransport& host : job_.transport().proof().hosts) {
    if (host.transport == transport::unknown) continue;
    if (!seen || transport::is_tcp(*seen)) seen = host.transport;
  }
  return seen;
}

std::optional<JournalEvent> RunningJob::hang(Seconds ahead) const {
  const double now_s = journal_.now_s() + ahead.count();
  if (assignment_.watch_only || fleet_.is_deaf()) return std::nullopt;
  const auto hung = [&](std::string text, Seconds limit, const std::optional<std::string>& host) {
    JournalEvent event = stopped_event(StopCause::hang, std::move(text), {.limit = limit}, host);
    event.since_s = event.since_s.value_or(now_s - limit.count());
    return event;
  };
  const Seconds stop_limit = pace_.stopped_limit();
  // A job that steps on does not need the process.
  const bool steps_on = now_s - pace_.last_step_s().value_or(0) < stop_limit.count() / 2;
  for (const auto& [host, process] : stopped_) {
    if (steps_on || Seconds{process.for_s} + ahead < stop_limit) continue;
    return hung(fmt::format("{} on {} has been stopped for {}", process.name, host,
                            format_duration(stop_limit)),
                stop_limit, host);
  }
  const std::optional<Hang> found = pace_.hang_at(now_s);
  if (!found) return std::nullopt;
  return hung("the job " + found->what, found->limit, std::nullopt);
}

bool RunningJob::has_taken_last_step() const {
  // Ticks may lag a little. If many follow, the total was that of a bar that prepared data.
  constexpr std::size_t most_late_ticks = 10;
  const StepLog& log = this->log();
  return log.total_steps && !log.records.empty() && log.records.back().step >= *log.total_steps &&
         steps_since_record_ <= most_late_ticks;
}

std::optional<JournalEvent> RunningJob::clean_end() {
  if (!last_news_) last_news_.emplace(Seconds{5});
  if (!hosts_with_tee_.empty() && !last_news_->passed()) return std::nullopt;
  const StepLog& log = this->log();
  const bool is_short = is_short_of_its_total(log) && job_.output().reader().end() != RunEnd::total;
  const std::optional<std::string> eviction = words_.eviction();
  if (eviction && (!has_taken_last_step() || has_missed_last_save()) && !assignment_.watch_only) {
    was_evicted_ = true;
    return stopped_event(StopCause::crash, "the job exited with 0 after it was told to stop: " +
                                               in_quotes(*eviction));
  }
  if (hidden_crash_) {
    // A script ends the monitors that it has started in the background.
    const int signal = hidden_crash_->casualty.status.value_or(os::ExitStatus{}).code - 128;
    if (is_short || (signal != SIGTERM && signal != SIGINT && signal != SIGPIPE)) {
      crash_ = hidden_crash_;
      fallen_.push_back(*hidden_crash_);
      return stopped_event(StopCause::crash,
                           "behind a tee, " + describe(with_last_words(*hidden_crash_)), {},
                           hidden_crash_->casualty.host);
    }
  }
  if (!is_short) return stopped_event(StopCause::finished, "every process ended well");
  return stopped_event(
      StopCause::finished,
      fmt::format("the job stopped early, at step {} of {}; it exited with 0 and showed no sign of "
                  "a crash or a signal, so it is not restarted",
                  log.records.back().step, log.total_steps.value_or(0)),
      {.is_early = true});
}

std::optional<JournalEvent> RunningJob::end() {
  if (first_nan_step_ && !assignment_.watch_only) {
    return stopped_event(
        StopCause::diverged,
        fmt::format("the loss stays NaN or infinite, and may have been so since step {}",
                    *first_nan_step_),
        {.first_nan_step = first_nan_step_});
  }
  if (lost_host_) {
    const auto& [host, cause] = *lost_host_;
    JournalEvent event = stopped_event(StopCause::host_lost, cause, {}, host);
    if (!event.since_s && fleet_.fell_silent(host)) {
      event.since_s = journal_.now_s() - assignment_.options.silence_limit.count();
    }
    return event;
  }
  if (crash_ && !crash_->casualty.status) {
    return stopped_event(StopCause::crash, "mpirun says that a rank has failed");
  }
  if (crash_) {
    return stopped_event(StopCause::crash, describe(with_last_words(*crash_)), {},
                         crash_->casualty.host);
  }
  if (job_.has_ended()) return clean_end();
  if (job_.transport().should_stop(last_step_.has_value())) {
    for (const TransportFault& fault : transport_faults()) {
      has_wrong_transport_ = true;
      return stopped_event(StopCause::transport, fault.cause, {.next_step = fault.next_step});
    }
  }
  return hang(Seconds{0});
}

bool RunningJob::may_say_more(Seconds since_end, bool is_repeated) const {
  if (!crash_ || lost_host_ || (job_.has_ended() && !job::starts_own_ranks(assignment_.job)))
    return false;
  const std::optional<os::ExitStatus>& status = crash_->casualty.status;
  const bool was_killed = status && status->code > 128 && !fallen_.empty();
  return since_end < Seconds{was_killed ? 0.1 : is_repeated ? 2 : 0.5};
}

Symptoms RunningJob::symptoms(const std::map<std::string, std::string>& stopped) const {
  const std::size_t host_count = job_.hosts().size();
  if (has_wrong_transport_) {
    const std::vector<TransportFault> faults = transport_faults();
    if (faults.empty() || 2 * faults[0].hosts.size() >= host_count) return {};
    return {faults[0].hosts, "transport", faults[0].cause, true};
  }
  if (was_evicted_) return {.text = "the job was told to stop", .trouble = Trouble::evicted};
  std::vector<Casualty> casualties;
  casualties.reserve(fallen_.size());
  for (const Fallen& fallen : fallen_) casualties.push_back(with_last_words(fallen));
  Symptoms symptoms = read_symptoms(casualties, stopped, host_count);
  if (crash_) casualties.push_back(with_last_words(*crash_));
  explain(symptoms, casualties, may_be_megatrons(log()));
  // Its agent ended. If the host answers again, that is all there is against it.
  if (lost_host_) symptoms = {{lost_host_->first}, "lost", lost_host_->second};
  return symptoms;
}

void RunningJob::collect_remains() {
  job_.stop(Seconds{0}, {.on_line = std::bind_front(&RunningJob::take_line, this)});
  for (const auto& [host, request] : std::exchange(sentries_, {})) {
    try {
      fleet_.await(request, os::Deadline{Seconds{0}});
    } catch (const Error&) {
      continue;  // Only so that the fleet forgets the request.
    }
  }
}

}  // namespace shakedown::supervise

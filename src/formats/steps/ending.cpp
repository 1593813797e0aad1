#include "formats/steps/ending.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/text.h"
#include "core/units.h"
#include "formats/log_line.h"

namespace shakedown::formats {
namespace {

// The ranks that are left may print the step in which one of them died.
constexpr std::size_t records_that_outlive_trouble = 2;
// A trainer that is sent a signal may take some more steps before it saves and exits.
constexpr double steps_that_outlive_a_signal_s = 60;
constexpr std::size_t records_that_outlive_a_signal = 10;
constexpr double least_long_silence_s = 180;
constexpr double hour_s = 3600;

double time_of_record(const StepRecord& record) {
  return record.step_time_s * static_cast<double>(record.steps);
}

bool is_outlived(Sign sign, std::size_t records_before, const StepLog& log) {
  if (log.records.size() <= records_before) return false;
  const std::size_t since = log.records.size() - records_before;
  if (sign != Sign::signal) return since >= records_that_outlive_trouble || records_before == 0;
  double since_s = 0;
  for (std::size_t at = records_before; at < log.records.size(); ++at) {
    since_s += time_of_record(log.records[at]);
  }
  return since >= records_that_outlive_a_signal && since_s > steps_that_outlive_a_signal_s;
}

// Any other line about a signal may come from a forked helper that shares the trainer's handler.
bool tells_of_exit(std::string_view text) {
  return contains(text, "xiting") || contains(text, "death signal") || contains(text, "srun: ");
}

// A log with a line for every tenth step does not show the last nine.
bool has_reached_total(const Timeline& timeline) {
  const StepLog& log = timeline.log();
  if (!log.total_steps || log.records.empty()) return false;
  if (timeline.newest_step() >= *log.total_steps) return true;
  const StepRecord& last = log.records.back();
  std::int64_t interval = last.steps;
  if (log.records.size() > 1) {
    const std::int64_t gap = last.step - log.records[log.records.size() - 2].step;
    if (gap > 0 && last.step % gap == 0) interval = std::max(interval, gap);
  }
  return last.step + interval > *log.total_steps;
}

// The first records hold the compilation, and a step that falls back the wait for a restart.
double longest_wait_for_a_step_s(const StepLog& log) {
  double longest_s = time_of_record(log.records.back());
  for (std::size_t at = 2; at < log.records.size(); ++at) {
    const StepRecord& before = log.records[at - 1];
    const StepRecord& record = log.records[at];
    if (record.step > before.step && record.timestamp_s && before.timestamp_s) {
      longest_s = std::max(longest_s, *record.timestamp_s - *before.timestamp_s);
    }
  }
  return longest_s;
}

// Nothing where the two are no readings of one calendar, as with a progress bar's clock.
std::optional<double> silence_between(std::optional<double> step_s, std::optional<double> stop_s) {
  if (!step_s || !stop_s || *step_s < 1e8) return std::nullopt;
  const double silence_s = *stop_s - *step_s;
  const double day_s = 24 * hour_s;
  // glog prints no year, which leaves the time of day.
  if (std::abs(silence_s) > 300 * day_s) return std::remainder(silence_s, day_s);
  return silence_s;
}

}  // namespace

void Ending::follow_steps(const Timeline& so_far) {
  const StepLog& log = so_far.log();
  if (std::exchange(restarts_, so_far.restarts()) < so_far.restarts()) {
    confirmed_.insert(confirmed_.end(), doubts_.begin(), doubts_.end());
    doubts_.clear();
    stop_.reset();
    closed_ = false;
  }
  std::erase_if(doubts_, [&](const Event& doubt) {
    return !doubt.is_final && is_outlived(doubt.sign, doubt.records, log);
  });
  if (stop_ && is_outlived(Sign::signal, stop_->records, log)) stop_.reset();
}

void Ending::name_exception(const JobLine& line) {
  if (!names_exception(line.text)) return;
  in_traceback_ = false;
  if (doubts_.empty() || doubts_.back().sign != Sign::traceback) return;
  doubts_.back().failure.text = fmt::format("a traceback ends in {} ({})",
                                            in_quotes(trim(line.text)), to_string(line.where()));
}

void Ending::stop(const Event& event) {
  if (stop_ && event.sign != Sign::time_limit) return;
  // The job's own words about the signal may come before the scheduler's. Python prints the
  // traceback before it names the interrupt.
  std::erase_if(doubts_, [&](const Event& doubt) {
    if (doubt.sign == Sign::signal)
      return event.records < doubt.records + records_that_outlive_a_signal;
    return doubt.sign == Sign::traceback && in_traceback_;
  });
  if (stop_) {
    stop_->sign = event.sign;
  } else {
    stop_ = event;
  }
}

std::optional<Failure> Ending::read(const JobLine& line, const Timeline& so_far) {
  follow_steps(so_far);
  const StepLog& log = so_far.log();
  if (contains(line.text, "Exception ignored ")) ignores_traceback_ = true;
  Sign sign = sign_in(line.text);
  // A pilot ends each run with SIGTERM, and its run directory knows whether that was as planned.
  if (sign == Sign::signal && !line.printer.empty()) sign = Sign::cancellation;
  if (in_traceback_ && sign != Sign::cancellation) name_exception(line);
  if (sign == Sign::none) return std::nullopt;
  const Event event{
      sign,
      failure_in(line).value_or(Failure{"hang", to_string(line.where())}),
      log.records.size(),
      log.failures.size(),
      find_timestamp(line.text),
      line.clock_s,
      closed_,
      sign == Sign::signal && tells_of_exit(line.text),
      contains(line.text, "exiting program") || contains(line.text, "Signaling Trainer")};
  if (sign == Sign::cancellation || sign == Sign::time_limit) {
    stop(event);
  } else if (sign == Sign::closing) {
    closed_ = true;
  } else if (stop_ || (sign == Sign::traceback && std::exchange(ignores_traceback_, false))) {
    return std::nullopt;
  } else if (sign != Sign::traceback && sign != Sign::trouble && sign != Sign::signal) {
    doubts_.clear();
    return event.failure;
  } else if (!so_far.has_just_failed()) {
    const bool is_first = doubts_.empty() || (sign == Sign::signal && doubts_.back().sign != sign);
    if (is_first) doubts_.push_back(event);
    in_traceback_ = is_first && sign == Sign::traceback;
  }
  return std::nullopt;
}

bool Ending::is_in_doubt(const StepLog& log) const {
  return stop_ || (!doubts_.empty() && doubts_.back().records == log.records.size());
}

void Ending::conclude_stop(const Event& stop, const StepLog& log, StepLog& outcome) const {
  const std::string& place = stop.failure.text;
  if (stop.is_own_decision) {
    outcome.end = RunEnd::time_limit;
    return;
  }
  const std::optional<double> step_s = log.records.back().timestamp_s;
  std::optional<double> silence_s = silence_between(step_s, stop.written_s);
  if (!silence_s) silence_s = silence_between(step_s, stop.seen_s);
  const double wait_s = longest_wait_for_a_step_s(log);
  if (silence_s && *silence_s > std::max(least_long_silence_s, 3 * wait_s)) {
    const std::string silence = format_duration(Seconds{*silence_s});
    const double past_hour_s = std::fmod(*silence_s + 2, hour_s);
    if (*silence_s < 15 * hour_s && past_hour_s < std::min(wait_s + 10, 120.0)) {
      outcome.warnings.push_back(fmt::format(
          "{}: the job was stopped {} after its last step; either it hung, or the two clocks are "
          "in different time zones",
          place, silence));
      outcome.may_have_hung = true;
      return;
    }
    outcome.failures.push_back(
        {"hang", fmt::format("no step for {} after step {}, until the job was stopped ({})",
                             silence, log.records.back().step, place)});
    return;
  }
  if (stop.sign == Sign::time_limit) outcome.end = RunEnd::time_limit;
  outcome.may_have_hung = !silence_s;
  outcome.warnings.push_back(
      fmt::format("{}: the job was told to stop, which does not count as a failure{}", place,
                  silence_s ? "" : "; no timestamp shows whether it was still stepping"));
}

void Ending::conclude(const Timeline& timeline, const StepLog& log, StepLog& outcome) const {
  const bool reached_total = has_reached_total(timeline);
  std::vector<Event> events = confirmed_;
  for (const Event& doubt : doubts_) {
    const bool has_stepped_on = doubt.records < log.records.size();
    // A job that is done may end its helpers, or be ended, but must still save its work.
    const bool is_harmless =
        reached_total
            ? (has_stepped_on ? !doubt.is_final : closed_ || doubt.sign != Sign::traceback)
            : doubt.is_after_closing && !log.total_steps;
    if (is_harmless) {
      outcome.warnings.push_back("the job took all its steps, so this is no failure: " +
                                 doubt.failure.text);
    } else if (events.empty() || events.back().records != doubt.records) {
      events.push_back(doubt);
    }
  }
  for (auto event = events.rbegin(); event != events.rend(); ++event) {
    const std::size_t at = std::min(event->failures, outcome.failures.size());
    outcome.failures.insert(outcome.failures.begin() + static_cast<std::ptrdiff_t>(at),
                            event->failure);
  }
  if (reached_total) {
    outcome.end = RunEnd::total;
  } else if (stop_ && !log.records.empty() && (!closed_ || stop_->sign == Sign::time_limit)) {
    conclude_stop(*stop_, log, outcome);
  } else if (closed_) {
    outcome.end = RunEnd::clean_exit;
  }
  if (!outcome.failures.empty()) outcome.end = RunEnd::unknown;
}

}  // namespace shakedown::formats

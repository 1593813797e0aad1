#include "job/step_clock/clocked_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/distribution.h"
#include "core/text.h"
#include "formats/steps/step_log_reader.h"

namespace shakedown::job {
namespace {

// A line and its tick race each other, and a GPU's tick comes a step late.
constexpr std::int64_t step_slack = 3;
constexpr double most_time_difference = 0.05;

// Gives each clocked step what the log says of it. Work comes from the nearest line.
void add_logged_facts(const StepLog& log, std::vector<StepRecord>& clocked) {
  if (log.records.empty()) return;
  auto logged = log.records.begin();
  for (StepRecord& record : clocked) {
    while (logged->step < record.step && logged + 1 != log.records.end()) ++logged;
    record.tokens = logged->tokens;
    record.samples = logged->samples;
    const std::int64_t steps_after = logged->step - record.step;
    if (steps_after < 0 || steps_after >= logged->steps) continue;
    if (steps_after < logged->failed) record.failed = 1;
    record.retried = steps_after < logged->retried ? 1 : 0;
    record.skipped = steps_after < logged->skipped ? 1 : 0;
  }
}

void compare_times(const std::vector<StepRecord>& clocked, StepLog& log) {
  std::vector<double> ratios;
  for (const StepRecord& logged : log.records) {
    const auto first =
        std::ranges::upper_bound(clocked, logged.step - logged.steps, {}, &StepRecord::step);
    const auto end = std::ranges::upper_bound(clocked, logged.step, {}, &StepRecord::step);
    double total_s = 0;
    for (auto record = first; record < end; ++record) total_s += record->step_time_s;
    if (total_s > 0)
      ratios.push_back(logged.step_time_s * static_cast<double>(end - first) / total_s);
  }
  if (std::ssize(ratios) < step_slack || is_read_from_a_bar(log)) return;
  const double ratio = median_of(std::move(ratios)).value_or(1);
  if (std::abs(ratio - 1) <= most_time_difference) return;
  log.warnings.push_back(
      fmt::format("the log and the step clock disagree: the log's step times are {:.0f}% {} than "
                  "the time between optimizer steps, which is what counts",
                  100 * std::abs(ratio - 1), ratio < 1 ? "shorter" : "longer"));
}

}  // namespace

void ClockedLog::add(const StepNews& news, double at_s) {
  if (news.takes_back) {
    if (!uses_clock()) ++generation_;
    log_arrivals_s_.clear();
    shifts_.clear();
    logged_steps_ = logged_since_tick_ = most_logged_between_ticks_ = sparse_records_ = 0;
  }
  for (const StepRecord& record : news.logged) note_log_record(record, at_s);
  if (news.clocked) {
    clocked_.push_back(*news.clocked);
    clock_arrivals_s_.push_back(at_s);
  }
  if (std::exchange(ticks_seen_, tick_count()) < tick_count()) {
    most_logged_between_ticks_ =
        std::max(most_logged_between_ticks_, std::exchange(logged_since_tick_, 0));
  }
  note_source();
}

void ClockedLog::note_log_record(const StepRecord& record, double at_s) {
  const std::size_t index = log_arrivals_s_.size();
  const std::int64_t steps =
      index == 0 ? 1 : std::max<std::int64_t>(1, record.step - log().records[index - 1].step);
  log_arrivals_s_.push_back(at_s);
  logged_steps_ += steps;
  logged_since_tick_ += steps;
  const std::int64_t ticks = tick_count() - std::exchange(ticks_at_last_record_, tick_count());
  if (sparse_records_ < step_slack) {
    sparse_records_ = index > 0 && ticks >= 2 * steps ? sparse_records_ + 1 : 0;
  }
  if (!clocked_.empty()) shifts_.push_back(record.step - clocked_.back().step);
}

void ClockedLog::note_source() {
  if (std::exchange(source_, &records()) != &records()) ++generation_;
}

bool ClockedLog::holds_bar_back() const {
  return waits_for_clock_ && output_.ticks().is_ready() && clocked_.empty() &&
         is_read_from_a_bar(log());
}

void ClockedLog::stop_waiting_for_clock() {
  waits_for_clock_ = false;
  note_source();
}

bool ClockedLog::has_reached_total() const {
  const StepLog steps = output_.reader().finish();
  if (steps.end != RunEnd::total) return false;
  // The optimizer has gone on after a bar that counted something else.
  return !is_read_from_a_bar(steps) || tick_count() - ticks_at_last_record_ <= step_slack;
}

bool ClockedLog::log_counts_more() const {
  return logged_steps_ > tick_count() + tick_count() / 2 + 2 * step_slack;
}

bool ClockedLog::uses_clock() const {
  // A bar may count epochs.
  if (clocked_.empty() || (sparse_records_ >= step_slack && !is_read_from_a_bar(log())))
    return false;
  const bool is_silent = logged_steps_ > tick_count() + step_slack &&
                         logged_since_tick_ > step_slack * (most_logged_between_ticks_ + 1);
  // Lightning's bar counts the batches that make up a step.
  return !is_silent && (!log_counts_more() || is_read_from_a_bar(log()));
}

const std::vector<StepRecord>& ClockedLog::records() const {
  return uses_clock() || holds_bar_back() ? clocked_ : log().records;
}

const std::vector<double>& ClockedLog::arrivals_s() const {
  return uses_clock() || holds_bar_back() ? clock_arrivals_s_ : log_arrivals_s_;
}

std::optional<std::string> ClockedLog::shortcoming() const {
  if (holds_bar_back()) {
    return "a progress bar moves, but no PyTorch optimizer steps: if the bar counts the job's "
           "steps, set job.step_clock = false";
  }
  return uses_clock() ? std::nullopt : output_.reader().shortcoming();
}

StepLog ClockedLog::finish() const {
  StepLog result = uses_clock() ? log() : output_.reader().finish();
  result.failures = log().failures;
  const bool log_shows_restart = std::ranges::count(result.failures, "restart", &Failure::kind) > 0;
  if (const auto step = output_.ticks().restarted_after(); step && !log_shows_restart) {
    result.failures.push_back(
        {"restart", fmt::format("the job began again in a new process after step {}", *step)});
  }
  const auto spoiled = std::ranges::find_if(clocked_, &StepRecord::failed);
  if (spoiled != clocked_.end() &&
      std::ranges::count(result.failures, "nan-loss", &Failure::kind) == 0) {
    result.failures.push_back(
        {"nan-loss", fmt::format("the weights are NaN after step {}", spoiled->step)});
  }
  if (!uses_clock()) {
    if (!clocked_.empty()) {
      result.warnings.push_back(fmt::format(
          "the log and the step clock disagree: the log tells of {} while the optimizer made {}, "
          "so the log's steps are used",
          counted(logged_steps_, "step"), tick_count()));
    }
    return result;
  }
  std::vector<StepRecord> clocked = clocked_;
  const bool bar_counts_otherwise =
      is_read_from_a_bar(result) && (sparse_records_ >= step_slack || shifts_.empty());
  if (log_counts_more() || bar_counts_otherwise) {
    result.total_steps.reset();
  } else {
    // A line may come just before its tick, or long after it.
    const std::int64_t shift = shifts_.empty() ? 0 : std::ranges::max(shifts_);
    if (shift < 0 || shift >= step_slack) {
      for (StepRecord& record : clocked) record.step += shift;
    }
    add_logged_facts(result, clocked);
    if (!log_shows_restart && !output_.ticks().restarted_after()) compare_times(clocked, result);
  }
  if (result.framework.empty()) result.framework = "pytorch";
  result.records = std::move(clocked);
  formats::infer_global_batch(result);
  result.sampled = false;
  return result;
}

}  // namespace shakedown::job

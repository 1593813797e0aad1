#include "job/step_clock/clocked_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.h"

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

}  // namespace

ClockedLog::ClockedLog(std::string source, const std::optional<std::string>& pattern)
    : reader_(std::move(source), pattern) {}

void ClockedLog::read_line(const fleet::OutputLine& line, std::size_t line_number) {
  reader_.read_line(line.text, line_number, line.at_s);
  const std::vector<StepRecord>& logged = log().records;
  // A better format may have taken over the reading.
  if (log().framework != log_framework_ || logged.size() < log_arrivals_s_.size()) {
    log_framework_ = log().framework;
    forget_log_records();
  }
  while (log_arrivals_s_.size() < logged.size()) {
    note_log_record(logged[log_arrivals_s_.size()], line.at_s);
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

void ClockedLog::read_tick(const fleet::OutputLine& line) {
  const std::int64_t before = tick_count();
  if (const std::optional<StepRecord> record = ticks_.read(line)) {
    clocked_.push_back(*record);
    clock_arrivals_s_.push_back(line.at_s);
  }
  if (tick_count() > before) {
    most_logged_between_ticks_ =
        std::max(most_logged_between_ticks_, std::exchange(logged_since_tick_, 0));
  }
  note_source();
}

void ClockedLog::forget_log_records() {
  if (!uses_clock()) ++generation_;
  log_arrivals_s_.clear();
  shifts_.clear();
  logged_steps_ = logged_since_tick_ = most_logged_between_ticks_ = sparse_records_ = 0;
}

void ClockedLog::note_source() {
  if (std::exchange(source_, &records()) != &records()) ++generation_;
}

bool ClockedLog::holds_bar_back() const {
  return waits_for_clock_ && ticks_.is_ready() && clocked_.empty() && is_read_from_a_bar(log());
}

void ClockedLog::stop_waiting_for_clock() {
  waits_for_clock_ = false;
  note_source();
}

bool ClockedLog::has_reached_total() const {
  const StepLog steps = reader_.finish();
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
  return uses_clock() ? std::nullopt : reader_.shortcoming();
}

std::int64_t ClockedLog::shift_to_logged_numbers() const {
  if (shifts_.empty()) return 0;
  // A line may come just before its tick, or long after it.
  const std::int64_t shift = std::ranges::max(shifts_);
  return shift >= 0 && shift < step_slack ? 0 : shift;
}

void ClockedLog::compare_times(const std::vector<StepRecord>& clocked, StepLog& log) const {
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
  std::ranges::sort(ratios);
  const double ratio = ratios[ratios.size() / 2];
  if (std::abs(ratio - 1) <= most_time_difference) return;
  log.warnings.push_back(
      fmt::format("the log and the step clock disagree: the log's step times are {:.0f}% {} than "
                  "the time between optimizer steps, which is what counts",
                  100 * std::abs(ratio - 1), ratio < 1 ? "shorter" : "longer"));
}

StepLog ClockedLog::finish() const {
  StepLog result = uses_clock() ? log() : reader_.finish();
  result.failures = log().failures;
  const bool log_shows_restart = std::ranges::count(result.failures, "restart", &Failure::kind) > 0;
  if (const auto step = ticks_.restarted_after(); step && !log_shows_restart) {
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
    const std::int64_t shift = shift_to_logged_numbers();
    for (StepRecord& record : clocked) record.step += shift;
    add_logged_facts(result, clocked);
    if (!log_shows_restart && !ticks_.restarted_after()) compare_times(clocked, result);
  }
  if (result.framework.empty()) result.framework = "pytorch";
  if (const std::optional<double> samples = clocked.front().samples;
      samples &&
      std::ranges::count(clocked, samples, &StepRecord::samples) == std::ssize(clocked)) {
    result.settings.try_emplace(setting::global_batch, fmt::format("{}", *samples));
  }
  result.records = std::move(clocked);
  result.sampled = false;
  return result;
}

}  // namespace shakedown::job

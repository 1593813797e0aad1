#include "job/step_clock/live_steps.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace shakedown::job {
namespace {

// A line and its tick race each other, so one source is behind only from this many on.
constexpr int records_to_lead = 3;

}  // namespace

std::vector<StepRecord> LiveSteps::after(const StepNews& news) {
  if (news.clocked) return after_tick(*news.clocked);
  if (news.takes_back && !clock_leads_) {
    steps_told_ = 0;
    last_step_.reset();
  }
  // A job that will tell of its steps itself leaves no need to trust a progress bar.
  if (output_.ticks().is_ready() && is_read_from_a_bar(output_.log())) return {};
  return after_log_records(news.logged);
}

std::vector<StepRecord> LiveSteps::after_tick(StepRecord record) {
  logged_since_tick_ = 0;
  record.step += shift_;
  if (nan_steps_ == 0) first_nan_step_ = record.step - record.steps + 1;
  nan_steps_ = record.failed > 0 ? nan_steps_ + record.failed : 0;
  record.tokens = last_logged_.tokens;
  record.samples = last_logged_.samples;
  if (clock_leads_) return record.step == last_step_ ? std::vector<StepRecord>{} : tell({record});

  held_.push_back(record);
  const std::int64_t ahead = output_.ticks().count() - steps_told_;
  while (!held_.empty() && std::ssize(held_) > ahead) held_.erase(held_.begin());
  if (ahead < records_to_lead) return {};
  clock_leads_ = true;
  if (!last_step_) {
    // The first step has no record of its own.
    ++held_.front().steps;
  } else if (const std::int64_t off = *last_step_ + ahead - record.step;
             std::abs(off) >= records_to_lead) {
    shift_ += off;
    for (StepRecord& held : held_) held.step += off;
  }
  return tell(std::exchange(held_, {}));
}

std::vector<StepRecord> LiveSteps::after_log_records(std::vector<StepRecord> records) {
  if (records.empty()) return {};
  last_logged_ = records.back();
  if (clock_leads_) {
    const std::int64_t ahead = last_logged_.step - last_step_.value_or(0);
    // A buffer may let many lines go at once, but they tell of steps that are known.
    const bool clock_is_silent = ++logged_since_tick_ >= records_to_lead && ahead > 0;
    if (!clock_is_silent && (ahead != 1 || last_logged_.steps != 1)) {
      if (logged_since_tick_ == 1) follow_logged_numbers(last_logged_.step);
      return {};
    }
    clock_leads_ = false;
    steps_told_ = output_.ticks().count();
  }
  return tell(std::move(records));
}

// A job that guards itself goes back to a checkpoint at once.
std::optional<std::int64_t> LiveSteps::lasting_nan_since() const {
  constexpr std::int64_t most_passing_nans = 2;
  return nan_steps_ > most_passing_nans ? first_nan_step_ : std::nullopt;
}

// Once two lines agree on how far off the clock's numbers are.
void LiveSteps::follow_logged_numbers(std::int64_t logged) {
  const std::int64_t difference = logged - last_step_.value_or(0);
  const std::optional<std::int64_t> before = std::exchange(last_difference_, difference);
  if (difference < records_to_lead || !before || std::abs(difference - *before) > 1) return;
  shift_ += std::min(difference, *before);
  last_step_ = last_step_.value_or(0) + std::min(difference, *before);
  last_difference_.reset();
}

std::vector<StepRecord> LiveSteps::tell(std::vector<StepRecord> records) {
  for (const StepRecord& record : records) {
    // A log may leave steps out.
    const std::int64_t jump = last_step_ ? record.step - *last_step_ : 0;
    steps_told_ += std::max(record.steps, jump);
    last_step_ = record.step;
  }
  return records;
}

}  // namespace shakedown::job

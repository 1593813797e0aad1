#include "supervise/divergence.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/text.h"
#include "formats/steps/failure_lines.h"
#include "supervise/moves.h"

namespace shakedown::supervise {
namespace {

constexpr std::int64_t most_passing_nans = 5;
// A loss scaler drops the steps and leaves the weights alone, and may need many to find its scale.
constexpr std::int64_t most_dropped_nans = 100;

}  // namespace

std::optional<std::int64_t> lasting_nan_since(const StepLog& log, const Attempt& attempt) {
  if (log.records.empty() || log.records.back().failed == 0 ||
      std::ranges::count(log.failures, "nan-loss", &Failure::kind) == 0) {
    return std::nullopt;
  }
  std::int64_t first = 0;
  std::int64_t applied = 0;
  std::int64_t dropped = 0;
  for (auto record = log.records.rbegin(); record != log.records.rend(); ++record) {
    if (record->failed == 0) break;
    // One NaN spoils the mean of many steps, so it takes two such lines to show that it lasts.
    const bool is_alone = record == log.records.rbegin();
    if (record->failed > record->skipped) {
      applied += is_alone ? record->failed : record->steps;
    } else if (record->skipped >= record->steps) {
      dropped += record->steps;
    } else {
      break;
    }
    first = record->step - record->steps + 1;
  }
  const auto spoiled = std::ranges::count_if(
      attempt.checkpoints, [&](const CheckpointSeen& saved) { return saved.step >= first; });
  const bool lasts =
      applied > most_passing_nans || dropped > most_dropped_nans || (applied > 1 && spoiled > 1);
  return lasts ? std::optional(first) : std::nullopt;
}

std::optional<std::int64_t> TrainersLoss::lasting_nan_since(std::string_view line,
                                                            std::int64_t last_step) {
  if (!sound_step_) sound_step_ = clean_step_ = last_step - 1;
  if (!contains(line, "{'loss':")) return std::nullopt;
  const bool is_nan = formats::shows_trainers_nan(line);
  // It leaves a NaN out of the mean, so a loss of 0 means that every step had one.
  const bool all_were_nan = std::exchange(was_nan_, is_nan) || contains(line, "'loss': 0") ||
                            contains(line, "'loss': '0");
  if (!is_nan) sound_step_ = last_step;
  if (!is_nan && !contains(line, "nan")) clean_step_ = last_step;
  const bool lasts = all_were_nan && last_step - *sound_step_ > most_passing_nans;
  return lasts ? std::optional(clean_step_ + 1) : std::nullopt;
}

JournalEvent diverged_event(const State& state) {
  const Attempt& last = state.attempts.back();
  const JournalEvent stopped = last.stopped.value_or(JournalEvent{});
  const std::int64_t first = last.stop_details.first_nan_step.value_or(0);
  std::optional<std::string> sound = last.resumed_from;
  std::vector<std::string> spoiled;
  for (const CheckpointSeen& saved : last.checkpoints) {
    if (saved.step >= first) spoiled.push_back(saved.name);
    if (saved.step && saved.step < first) sound = saved.name;
  }
  return ended_event(
      Ending::diverged,
      stopped.text + (sound ? "; the last checkpoint before that was " + *sound : ""),
      fmt::format("find the cause, move away {}, and give the same command again",
                  spoiled.empty() ? fmt::format("any checkpoint from step {} on", first)
                                  : list_briefly(spoiled)));
}

}  // namespace shakedown::supervise

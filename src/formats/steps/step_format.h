#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "formats/steps/step_log_reader.h"
#include "formats/steps/timeline.h"

namespace shakedown::formats {

// One way of printing steps.
struct StepFormat {
  std::string name;
  // Is shown every line and picks out its own. True for a line that tells of a step.
  std::function<bool(const JobLine&, Timeline&)> read;
  // What to change so that the job prints the time of every step.
  std::string remedy;
};

StepFormat csv_steps(Feed feed);
StepFormat mlperf_steps();
StepFormat megatron_steps();
StepFormat nemo_steps();
StepFormat torchtitan_steps();
StepFormat maxtext_steps();
StepFormat deepspeed_steps();
StepFormat automodel_steps();
StepFormat nanotron_steps();
StepFormat nanogpt_steps();
StepFormat lightning_steps();
StepFormat huggingface_steps();
StepFormat pattern_steps(const std::string& pattern);

// The columns of the step CSV, and the groups of a pattern.
constexpr std::array<std::string_view, 8> step_fields = {
    "step", "step_time_s", "step_time_ms", "tokens", "samples", "timestamp", "status", "loss"};

// The values in step lines, which every format spells alike.
using Word = std::optional<std::string_view>;

std::optional<double> number_in(Word word);
// "12" or "12.0", from 0 up.
std::optional<std::int64_t> count_in(Word word);
// "nan", "-inf", "Infinity" and the like.
bool is_not_finite(Word word);
inline std::int64_t nan_losses_in(Word loss) { return is_not_finite(loss) ? 1 : 0; }

// Throws at a negative, NaN or infinite time. Warns and gives nothing where there is no number,
// as when two ranks write into each other's lines.
std::optional<double> step_time_in(Word word, const JobLine& line, Timeline& timeline);

// False unless `status` is empty, "ok", "failed" or "retried".
bool apply_status(std::string_view status, Sighting& sighting);

// Seconds, from an ISO 8601 time or from a count of s, ms, us or ns since 1970.
std::optional<double> timestamp_in(std::string_view word);

// "bf16" for "bfloat16", "bf16-mixed" and so on. Other names only lose their capitals.
std::string canonical_precision(std::string_view name);
// "every 500 steps", or "none" without a positive interval.
std::string checkpoint_policy_of(Word interval);

}  // namespace shakedown::formats

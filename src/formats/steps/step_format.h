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

// One drawing of a tqdm bar: "Epoch 2:  40%|####  | 24/60 [00:12<00:18, 2.00it/s, loss=0.9]".
struct BarDrawing {
  // All that stands before the bar: labels, and the bar's description with its colon.
  std::string_view before;
  std::int64_t count = 0;
  std::optional<std::int64_t> total;
  // Whole seconds.
  double elapsed_s = 0;
  // Steps a second, where the bar prints them that way round.
  std::optional<double> rate;
  std::string_view postfix;
};

// Nothing for a bar that is drawn below another, or that counts other things than iterations.
std::optional<BarDrawing> bar_in(const JobLine& line);

// Times the drawings of a job's bars: by their arrival where that is known, else by their clock.
class BarClock {
 public:
  // The bar's clock goes back to 0, for the next epoch or after a restart.
  void start_next_bar();
  // `elapsed_s` is at most a second behind the true time.
  double time_of(double elapsed_s, const JobLine& line);

 private:
  // The time at which the bar's clock showed 0.
  double origin_s_ = 0;
  double latest_s_ = 0;
  bool has_arrival_ = false;
};

}  // namespace shakedown::formats

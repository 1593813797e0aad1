#include <algorithm>

#include "core/text.h"
#include "formats/log_line.h"
#include "formats/steps/step_format.h"

namespace shakedown::formats {
namespace {

// Its printed rates are cumulative or cover one step, so times come from the timer lines' clock.
class DeepspeedSteps {
 public:
  bool operator()(const JobLine& line, Timeline& timeline) {
    const std::string_view text = line.text;
    if (contains(text, " ..")) read_configuration(text, timeline);
    if (contains(text, "DeepSpeed info: version=")) {
      timeline.recognise();
      timeline.set(setting::software,
                   "deepspeed " + std::string(value_after(text, "version").value_or("")));
    }
    if (contains(text, ", skipped=")) {
      const std::int64_t step = count_in(value_after(text, "step")).value_or(engine_step_);
      repeats_steps_ = repeats_steps_ || step < engine_step_;
      engine_step_ = step;
      skipped_ = count_in(value_after(text, "skipped")).value_or(skipped_);
      timeline.log().skipped_outside_records = std::max<std::int64_t>(0, skipped_ - in_records_);
    }
    return contains(text, "RunningAvgSamplesPerSec=") && read_timer(line, timeline);
  }

 private:
  bool read_timer(const JobLine& line, Timeline& timeline) {
    timeline.recognise();
    const auto step = count_in(value_after(line.text, "global_step"));
    if (!step) return false;
    const Sighting sighting{.step = *step,
                            .timestamp_s = find_timestamp(line.text),
                            .skipped = std::max<std::int64_t>(0, skipped_ - skipped_at_last_timer_),
                            .counts_from_start = !repeats_steps_};
    const std::size_t records = timeline.log().records.size();
    if (timeline.add(sighting, line)) skipped_at_last_timer_ = skipped_;
    if (timeline.log().records.size() > records) in_records_ += sighting.skipped;
    timeline.log().skipped_outside_records = std::max<std::int64_t>(0, skipped_ - in_records_);
    return true;
  }

  static void read_configuration(std::string_view text, Timeline& timeline) {
    const auto entry = [&](const std::string& name) -> Word {
      return contains(text, name + " ..") ? value_after(text, name) : std::nullopt;
    };
    timeline.set_count(setting::global_batch, entry("train_batch_size"));
    timeline.set_count(setting::gradient_accumulation, entry("gradient_accumulation_steps"));
    timeline.set_count(setting::world_size, entry("world_size"));
    if (entry("bfloat16_enabled") == "True") timeline.set(setting::precision, "bf16");
    if (entry("fp16_enabled") == "True") timeline.set(setting::precision, "fp16");
  }

  // The timer counts from 0 after a resume. Only the engine's own count shows steps done again.
  std::int64_t engine_step_ = 0;
  bool repeats_steps_ = false;
  // The count of skipped steps is cumulative.
  std::int64_t skipped_ = 0;
  std::int64_t skipped_at_last_timer_ = 0;
  std::int64_t in_records_ = 0;
};

}  // namespace

StepFormat deepspeed_steps() {
  return {"deepspeed", DeepspeedSteps{},
          "set \"steps_per_print\": 1 in the DeepSpeed configuration, and keep the timestamps of "
          "its lines"};
}

}  // namespace shakedown::formats

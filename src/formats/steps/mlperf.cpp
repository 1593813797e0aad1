#include "core/text.h"
#include "formats/log_line.h"
#include "formats/steps/step_format.h"

namespace shakedown::formats {
namespace {

// The events are JSON but for NaN, which a JSON parser refuses, so fields are found by name.
class MlperfSteps {
 public:
  bool operator()(const JobLine& line, Timeline& timeline) {
    if (!contains(line.text, ":::MLLOG")) return false;
    timeline.recognise();
    const Word key = value_after(line.text, "\"key\"");
    const Word value = value_after(line.text, "\"value\"");
    if (key == "global_batch_size") {
      timeline.set_count(setting::global_batch, value);
      batch_ = count_in(value).value_or(0);
    }
    if (key == "gradient_accumulation_steps") {
      timeline.set_count(setting::gradient_accumulation, value);
    }
    if (key == "max_sequence_length") timeline.set_count(setting::sequence_length, value);
    return key == "tracked_stats" && read_stats(line, timeline);
  }

 private:
  bool read_stats(const JobLine& line, Timeline& timeline) {
    const Word time = value_after(line.text, "\"train_step_time\"");
    const Word loss = value_after(line.text, "\"reduced_train_loss\"");
    // A time without a loss is the mean of a block.
    if (!time || !loss) return false;
    Sighting sighting{.step_time_s = step_time_in(time, line, timeline)};
    if (!sighting.step_time_s) return false;
    sighting.step = step_number(line.text, timeline);
    sighting.nan_losses = nan_losses_in(loss);
    if (const auto ms = number_in(value_after(line.text, "\"time_ms\""))) {
      sighting.timestamp_s = *ms / 1000;
    }
    timeline.log().sampled = true;
    timeline.add(sighting, line);
    return true;
  }

  // `step` counts steps in some logs and samples in others.
  std::int64_t step_number(std::string_view text, const Timeline& timeline) {
    const auto samples = count_in(value_after(text, "\"samples_count\""));
    const auto step = count_in(value_after(text, "\"step\""));
    if (!step && samples && batch_ > 0) return *samples / batch_;
    if (!step) return static_cast<std::int64_t>(timeline.sightings()) + 1;
    if (timeline.sightings() == 0 && batch_ > 0 && *step > 0 && *step % batch_ == 0 &&
        samples.value_or(*step) == *step) {
      samples_per_step_ = batch_;
    }
    return *step / samples_per_step_;
  }

  std::int64_t batch_ = 0;
  std::int64_t samples_per_step_ = 1;
};

}  // namespace

StepFormat mlperf_steps() {
  return {"mlperf", MlperfSteps{},
          "log tracked_stats events that hold both train_step_time and reduced_train_loss"};
}

}  // namespace shakedown::formats

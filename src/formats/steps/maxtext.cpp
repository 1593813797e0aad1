#include "core/text.h"
#include "formats/log_line.h"
#include "formats/steps/step_format.h"

namespace shakedown::formats {
namespace {

class MaxtextSteps {
 public:
  bool operator()(const JobLine& line, Timeline& timeline) {
    const std::string_view text = line.text;
    if (contains(text, "Config param ")) read_parameter(text, timeline);
    if (contains(text, "Num_devices:")) {
      timeline.set_count(setting::world_size, value_after(text, "Num_devices"));
    }
    if (!contains(text, "completed step:")) return false;
    const auto step = count_in(value_after(text, "completed step"));
    const Word seconds = value_after(text, "seconds");
    if (!step || !seconds) return false;
    const auto time_s = step_time_in(seconds, line, timeline);
    if (!time_s) return false;
    timeline.add({.step = *step,
                  .step_time_s = time_s,
                  .timestamp_s = find_timestamp(text),
                  .nan_losses = nan_losses_in(value_after(text, "loss"))},
                 line);
    return true;
  }

 private:
  void read_parameter(std::string_view text, Timeline& timeline) {
    timeline.recognise();
    const auto parameter = [&](const std::string& name) {
      return value_after(text, "Config param " + name);
    };
    timeline.set_count(setting::global_batch, parameter("global_batch_size_to_train_on"));
    timeline.set_count(setting::gradient_accumulation, parameter("gradient_accumulation_steps"));
    timeline.set_count(setting::sequence_length, parameter("max_target_length"));
    // It counts from 0.
    if (const auto steps = count_in(parameter("steps"))) timeline.log().total_steps = *steps - 1;
    // The parameters come in alphabetical order, so the first of each pair is known by then.
    if (const Word period = parameter("checkpoint_period")) policy_ = checkpoint_policy_of(period);
    if (const Word enabled = parameter("enable_checkpointing"); enabled && !policy_.empty()) {
      timeline.set(setting::checkpoint_policy, enabled == "True" ? policy_ : "none");
    }
    if (const Word type = parameter("dtype")) {
      type_ = canonical_precision(type->substr(type->rfind('.') + 1));
      timeline.set(setting::precision, type_);
    }
    if (const Word kind = parameter("quantization"); kind && !type_.empty()) {
      const std::string name = to_lower(kind->substr(kind->rfind('.') + 1));
      if (!name.empty() && name != "none") timeline.set(setting::precision, type_ + "+" + name);
    }
  }

  std::string policy_;
  std::string type_;
};

}  // namespace

StepFormat maxtext_steps() {
  return {"maxtext", MaxtextSteps{}, "keep all of MaxText's \"completed step\" lines"};
}

}  // namespace shakedown::formats

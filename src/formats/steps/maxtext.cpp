
#include "core/text.h"
#include "formats/log_line.h"
#include "formats/steps/step_format.h"
#include "formats/steps/values.h"

namespace shakedown::formats {
namespace {

class MaxtextSteps : public StepFormat {
 public:
  bool read(const JobLine& line, Timeline& timeline) override {
    const std::string_view text = line.text;
    if (contains(text, "Config param ")) read_parameter(text, timeline);
    if (contains(text, "Num_devices:")) {
      timeline.set_count(setting::world_size, value_after(text, "Num_devices"));
    }
    if (!contains(text, "completed step:")) return false;
    const auto step = count_in(value_after(text, "completed step"));
    const Word seconds = value_after(text, "seconds");
    if (!step || !seconds) return false;
    Sighting sighting;
    sighting.step = *step;
    sighting.step_time_s = step_time_in(seconds, line, timeline);
    if (!sighting.step_time_s) return false;
    sighting.timestamp_s = find_timestamp(text);
    sighting.nan_losses = is_not_finite(value_after(text, "loss")) ? 1 : 0;
    timeline.add(sighting, line);
    return true;
  }

  std::string remedy() const override { return "keep all of MaxText's \"completed step\" lines"; }

 private:
  void read_parameter(std::string_view text, Timeline& timeline) {
    recognise();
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

std::unique_ptr<StepFormat> maxtext_steps() { return std::make_unique<MaxtextSteps>(); }

}  // namespace shakedown::formats

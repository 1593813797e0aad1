#include <re2/re2.h>

#include "core/text.h"
#include "formats/log_line.h"
#include "formats/steps/step_format.h"
#include "formats/steps/values.h"

namespace shakedown::formats {
namespace {

Word tokens_of_titan_step(std::string_view text) {
  const std::size_t end = text.find(" tokens per train step");
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view before = text.substr(0, end);
  return before.substr(before.rfind(' ') + 1);
}

class TorchtitanSteps : public StepFormat {
 public:
  bool read(const JobLine& line, Timeline& timeline) override {
    const std::string_view text = line.text;
    if (contains(text, "Trainer is initialized")) {
      recognise();
      timeline.set_count(setting::global_batch, value_after(text, "global batch size"));
      timeline.set_count(setting::gradient_accumulation,
                         value_after(text, "gradient accumulation steps"));
      timeline.set_count(setting::sequence_length, value_after(text, "sequence length"));
      timeline.set_count(setting::sequence_length, value_after(text, "maximum context length"));
      timeline.set_tokens_of_step(tokens_of_titan_step(text));
      timeline.log().total_steps = count_in(value_after(text, "total steps"));
    }
    // Validation lines look the same but for their first word.
    if (!contains(text, "step:") || contains(text, "validate step:")) return false;
    static const RE2 step_line(R"((?:^|[^\w])step:\s*(\d{1,15})\s+loss:\s*(\S+))", RE2::Latin1);
    Sighting sighting;
    std::string loss;
    if (!RE2::PartialMatch({text.data(), text.size()}, step_line, &sighting.step, &loss)) {
      return false;
    }
    recognise();
    sighting.timestamp_s = find_timestamp(text);
    sighting.nan_losses = is_not_finite(loss) ? 1 : 0;
    timeline.add(sighting, line);
    return true;
  }

  std::string remedy() const override {
    return "run torchtitan with --metrics.log_freq 1 for two steps or more, and keep the "
           "timestamps of its lines";
  }
};

}  // namespace

std::unique_ptr<StepFormat> torchtitan_steps() { return std::make_unique<TorchtitanSteps>(); }

}  // namespace shakedown::formats

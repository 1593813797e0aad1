#include <re2/re2.h>

#include "core/text.h"
#include "formats/log_line.h"
#include "formats/steps/step_format.h"
#include "formats/steps/values.h"

namespace shakedown::formats {
namespace {

// NeMo Automodel prints no step time, and its logger's clock has whole seconds.
class AutomodelSteps : public StepFormat {
 public:
  bool read(const JobLine& line, Timeline& timeline) override {
    const std::string_view text = line.text;
    if (contains(text, " global_batch_size: ")) {
      timeline.set_count(setting::global_batch, value_after(text, "global_batch_size"));
    }
    if (!contains(text, " | epoch ") || contains(text, "[val]")) return false;
    static const RE2 step_line(R"(\bstep (\d{1,15}) \| epoch \d+ \| loss (\S+) \|)", RE2::Latin1);
    Sighting sighting;
    std::string loss;
    if (!RE2::PartialMatch({text.data(), text.size()}, step_line, &sighting.step, &loss)) {
      return false;
    }
    recognise();
    if (!line.clock_s) sighting.timestamp_s = find_timestamp(text);
    sighting.tokens = number_in(value_after(text, "num_label_tokens"));
    sighting.nan_losses = is_not_finite(loss) ? 1 : 0;
    timeline.add(sighting, line);
    return true;
  }

  std::string remedy() const override {
    return "keep the timestamps of two steps or more; for finer times, run the job under shakedown "
           "pilot";
  }
};

}  // namespace

std::unique_ptr<StepFormat> automodel_steps() { return std::make_unique<AutomodelSteps>(); }

}  // namespace shakedown::formats

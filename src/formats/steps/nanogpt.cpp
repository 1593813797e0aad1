#include <re2/re2.h>

#include "core/text.h"
#include "formats/log_line.h"
#include "formats/steps/step_format.h"
#include "formats/steps/values.h"

namespace shakedown::formats {
namespace {

class NanogptSteps : public StepFormat {
 public:
  bool read(const JobLine& line, Timeline& timeline) override {
    const std::string_view text = line.text;
    if (const std::size_t at = text.find("tokens per iteration will be: "); at != text.npos) {
      recognise();
      timeline.set_tokens_of_step(replace_all(trim(text.substr(text.find(':', at) + 1)), ",", ""));
    }
    if (contains(text, "Overriding: max_iters")) {
      timeline.log().total_steps = count_in(value_after(text, "max_iters"));
    }
    if (!contains(text, "iter ")) return false;
    static const RE2 step_line(R"(\biter (\d{1,15}): loss (\S+), time (\S+)ms)", RE2::Latin1);
    Sighting sighting;
    std::string loss;
    std::string time;
    if (!RE2::PartialMatch({text.data(), text.size()}, step_line, &sighting.step, &loss, &time)) {
      return false;
    }
    recognise();
    const auto time_ms = step_time_in(time, line, timeline);
    if (!time_ms) return false;
    sighting.step_time_s = *time_ms / 1000;
    sighting.timestamp_s = find_timestamp(text);
    sighting.nan_losses = is_not_finite(loss) ? 1 : 0;
    timeline.add(sighting, line);
    return true;
  }

  std::string remedy() const override { return "run nanoGPT with --log_interval=1"; }
};

}  // namespace

std::unique_ptr<StepFormat> nanogpt_steps() { return std::make_unique<NanogptSteps>(); }

}  // namespace shakedown::formats

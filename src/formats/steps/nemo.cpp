#include <re2/re2.h>

#include "core/text.h"
#include "formats/log_line.h"
#include "formats/steps/step_format.h"
#include "formats/steps/values.h"

namespace shakedown::formats {
namespace {

// The console's lines, the progress bar's and DLLogger's all name their fields alike.
class NemoSteps : public StepFormat {
 public:
  bool read(const JobLine& line, Timeline& timeline) override {
    const std::string_view text = line.text;
    if (contains(text, "\"cfg/")) read_parameters(text, timeline);
    if (contains(text, "reduced_train_loss") && !contains(text, ":::MLLOG")) recognise();
    if (!contains(text, "train_step_timing in s")) return false;
    const auto step = count_in(value_after(text, "global_step"));
    if (!step) return false;
    Sighting sighting;
    sighting.step = *step;
    sighting.step_time_s =
        step_time_in(value_after(text, "train_step_timing in s"), line, timeline);
    if (!sighting.step_time_s) return false;
    sighting.timestamp_s = contains(text, "DLLL") ? number_in(value_after(text, "\"timestamp\""))
                                                  : find_timestamp(text);
    sighting.nan_losses = is_not_finite(value_after(text, "reduced_train_loss")) ? 1 : 0;
    timeline.set_count(setting::global_batch, value_after(text, "global_batch_size"));
    // "iteration 11/199" gives the last batch of the epoch, and most runs have one epoch.
    static const RE2 progress(R"(, iteration (\d{1,15})/(\d{1,15}) \|)", RE2::Latin1);
    std::int64_t batch = 0;
    std::int64_t last_batch = 0;
    if (RE2::PartialMatch({text.data(), text.size()}, progress, &batch, &last_batch)) {
      timeline.log().total_steps = *step + last_batch - batch;
    }
    timeline.add(sighting, line);
    return true;
  }

  std::string remedy() const override {
    return "run NeMo with its TimingCallback and trainer.log_every_n_steps=1";
  }

 private:
  static void read_parameters(std::string_view text, Timeline& timeline) {
    timeline.set_count(setting::global_batch, value_after(text, "\"cfg/global_batch_size\""));
    timeline.set_count(setting::sequence_length, value_after(text, "\"cfg/encoder_seq_length\""));
    if (const Word precision = value_after(text, "\"cfg/precision\"")) {
      const bool fp8 = value_after(text, "\"cfg/fp8\"") == "true";
      timeline.set(setting::precision, canonical_precision(*precision) + (fp8 ? "+fp8" : ""));
    }
  }
};

}  // namespace

std::unique_ptr<StepFormat> nemo_steps() { return std::make_unique<NemoSteps>(); }

}  // namespace shakedown::formats

#include "core/text.h"
#include "formats/log_line.h"
#include "formats/steps/step_format.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

void read_nemo_parameters(std::string_view text, Timeline& timeline) {
  timeline.set_count(setting::global_batch, value_after(text, "\"cfg/global_batch_size\""));
  timeline.set_count(setting::sequence_length, value_after(text, "\"cfg/encoder_seq_length\""));
  if (const Word precision = value_after(text, "\"cfg/precision\"")) {
    const bool fp8 = value_after(text, "\"cfg/fp8\"") == "true";
    timeline.set(setting::precision, canonical_precision(*precision) + (fp8 ? "+fp8" : ""));
  }
}

// The console's lines, the progress bar's and DLLogger's all name their fields alike.
bool read_nemo_line(const JobLine& line, Timeline& timeline) {
  const std::string_view text = line.text;
  if (contains(text, "\"cfg/")) read_nemo_parameters(text, timeline);
  if (contains(text, "reduced_train_loss") && !contains(text, ":::MLLOG")) timeline.recognise();
  if (!contains(text, "train_step_timing in s")) return false;
  const auto step = count_in(value_after(text, "global_step"));
  if (!step) return false;
  const auto time_s = step_time_in(value_after(text, "train_step_timing in s"), line, timeline);
  if (!time_s) return false;
  timeline.set_count(setting::global_batch, value_after(text, "global_batch_size"));
  // "iteration 11/199" gives the last batch of the epoch, and most runs have one epoch.
  static const Regex progress(R"(, iteration (\d{1,15})/(\d{1,15}) \|)");
  if (const Groups batches = progress.search(text)) {
    timeline.log().total_steps = *step + batches.integer(2) - batches.integer(1);
  }
  const auto written_s =
      contains(text, "DLLL") ? number_in(value_after(text, "\"timestamp\"")) : find_timestamp(text);
  timeline.add({.step = *step,
                .step_time_s = time_s,
                .timestamp_s = written_s,
                .nan_losses = nan_losses_in(value_after(text, "reduced_train_loss"))},
               line);
  return true;
}

// NeMo Automodel prints no step time, and its logger's clock has whole seconds.
bool read_automodel_line(const JobLine& line, Timeline& timeline) {
  const std::string_view text = line.text;
  if (contains(text, " global_batch_size: ")) {
    timeline.set_count(setting::global_batch, value_after(text, "global_batch_size"));
  }
  if (!contains(text, " | epoch ") || contains(text, "[val]")) return false;
  static const Regex step_line(R"(\bstep (\d{1,15}) \| epoch \d+ \| loss (\S+) \|)");
  const Groups found = step_line.search(text);
  if (!found) return false;
  timeline.recognise();
  timeline.add({.step = found.integer(1),
                .timestamp_s = line.clock_s ? std::nullopt : find_timestamp(text),
                .tokens = number_in(value_after(text, "num_label_tokens")),
                .nan_losses = nan_losses_in(found[2])},
               line);
  return true;
}

}  // namespace

StepFormat nemo_steps() {
  return {"nemo", read_nemo_line,
          "run NeMo with its TimingCallback and trainer.log_every_n_steps=1"};
}

StepFormat automodel_steps() {
  return {"automodel", read_automodel_line,
          "keep the timestamps of two steps or more; for finer times, run the job under shakedown "
          "pilot"};
}

}  // namespace shakedown::formats

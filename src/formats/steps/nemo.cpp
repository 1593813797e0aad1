#include "core/text.h"
#include "formats/log_line.h"
#include "formats/steps/step_format.h"
#include "text/regex.h"

// NeMo, NeMo Automodel, and the MLPerf events that NeMo's submissions log.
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

StepFormat nemo_steps() {
  return {"nemo", read_nemo_line,
          "run NeMo with its TimingCallback and trainer.log_every_n_steps=1"};
}

StepFormat automodel_steps() {
  return {"automodel", read_automodel_line,
          "keep the timestamps of two steps or more; for finer times, run the job under shakedown "
          "pilot"};
}

StepFormat mlperf_steps() {
  return {"mlperf", MlperfSteps{},
          "log tracked_stats events that hold both train_step_time and reduced_train_loss"};
}

}  // namespace shakedown::formats


#include <algorithm>
#include <map>

#include "core/text.h"
#include "formats/log_line.h"
#include "formats/steps/step_format.h"
#include "text/regex.h"

// Megatron and DeepSpeed, which often write into one log.
namespace shakedown::formats {
namespace {

class MegatronSteps {
 public:
  bool operator()(const JobLine& line, Timeline& timeline) {
    if (contains(line.text, "elapsed time per iteration")) return read_iteration(line, timeline);
    // DeepSpeed's dump in the same log has a world_size of its own.
    if (contains(line.text, " ....") && !contains(line.text, "config.py")) {
      read_argument(line.text, timeline);
    }
    if (contains(line.text, "setting number of micro")) {
      timeline.set_count(setting::gradient_accumulation, value_after(line.text, "to constant"));
    }
    if (contains(line.text, "successfully loaded checkpoint")) {
      timeline.resume_after(count_in(value_after(line.text, "at iteration")).value_or(0));
    }
    return false;
  }

 private:
  bool read_iteration(const JobLine& line, Timeline& timeline) {
    static const Regex iteration(R"(iteration\s+(\d{1,15})/\s*(\d{1,15})\s*\|)");
    static const Regex loss_field(R"(\|[^|:]*loss[^|:]*:\s*([^\s|]+))");
    const Groups progress = iteration.search(line.text);
    if (!progress) return false;
    timeline.recognise();
    const Word seconds = value_after(line.text, "per iteration (s)");
    const Word word = seconds ? seconds : value_after(line.text, "per iteration (ms)");
    // Another rank's words may have cut the number short.
    static const Regex torn(R"(per iteration \(m?s\): *[\d.]+ +[^\s|])");
    const auto time = step_time_in(torn.is_in(line.text) ? Word() : word, line, timeline);
    if (!time) return false;
    Sighting sighting{.step = progress.integer(1),
                      .step_time_s = seconds ? *time : *time / 1000,
                      .is_mean = true};
    sighting.timestamp_s =
        find_timestamp(line.text.substr(0, line.text.find('|', line.text.find("iteration"))));
    const auto skipped = count_in(value_after(line.text, "number of skipped iterations"));
    sighting.skipped = skipped.value_or(0);
    sighting.nan_losses = count_in(value_after(line.text, "number of nan iterations")).value_or(0);
    // Some versions count no NaN and drop the loss field instead, as they do with a loss that is
    // not positive. A line that stops before its counters shows nothing either way.
    const bool has_gradient = number_in(value_after(line.text, "grad norm")) > 0;
    std::string loss;
    const bool has_loss =
        RE2::PartialMatch(replace_all(line.text, "loss scale", "scale"), loss_field, &loss);
    if (sighting.nan_losses == 0 &&
        (has_loss ? is_not_finite(loss) && sighting.skipped == 0 : skipped == 0 && !has_gradient)) {
      sighting.nan_losses = 1;
    }
    timeline.set_count(setting::global_batch, value_after(line.text, "global batch size"));
    read_length_from_totals(line.text, timeline);
    timeline.log().total_steps = progress.integer(2);
    timeline.add(sighting, line);
    return true;
  }

  void read_length_from_totals(std::string_view text, Timeline& timeline) const {
    const std::int64_t tokens = count_in(value_after(text, "consumed tokens")).value_or(0);
    const std::int64_t samples = count_in(value_after(text, "consumed samples")).value_or(0);
    if (samples > 0 && tokens % samples == 0 && !arguments_.contains("seq_length")) {
      timeline.set_count(setting::sequence_length, std::to_string(tokens / samples));
    }
  }

  void read_argument(std::string_view text, Timeline& timeline) {
    static const Regex argument(
        R"((?:^|\s)(seq_length|world_size|fp16|bf16|fp8|save|save_interval) \.{4,} (\S+))");
    std::string name;
    std::string value;
    if (!RE2::PartialMatch(text, argument, &name, &value)) return;
    arguments_[name] = value;
    if (name == "seq_length") timeline.set_count(setting::sequence_length, value);
    if (name == "world_size") timeline.set_count(setting::world_size, value);
    if (name == "save_interval") {
      timeline.set(setting::checkpoint_policy,
                   arguments_["save"] == "None" ? "none" : checkpoint_policy_of(value));
    }
    if (name == "fp16" || name == "bf16" || name == "fp8") {
      std::string type = arguments_["fp16"] == "True" ? "fp16" : "fp32";
      if (arguments_["bf16"] == "True") type = "bf16";
      const std::string& fp8 = arguments_["fp8"];
      if (!fp8.empty() && fp8 != "None" && fp8 != "False") type += "+fp8";
      timeline.set(setting::precision, type);
    }
  }

  std::map<std::string, std::string> arguments_;
};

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

StepFormat megatron_steps() {
  return {"megatron", MegatronSteps{}, "run Megatron with --log-interval 1"};
}

StepFormat deepspeed_steps() {
  return {"deepspeed", DeepspeedSteps{},
          "set \"steps_per_print\": 1 in the DeepSpeed configuration, and keep the timestamps of "
          "its lines"};
}

}  // namespace shakedown::formats

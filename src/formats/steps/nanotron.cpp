#include <fmt/format.h>
#include <re2/re2.h>

#include "core/text.h"
#include "formats/log_line.h"
#include "formats/steps/step_format.h"
#include "formats/steps/values.h"

namespace shakedown::formats {
namespace {

// "7.4K" is 7400.
std::string without_magnitude(Word word) {
  const std::string_view text = word.value_or("");
  const std::size_t power = text.empty() ? text.npos : std::string_view("KMBT").find(text.back());
  if (power == text.npos) return std::string(text);
  return fmt::format("{}e{}", text.substr(0, text.size() - 1), 3 * (power + 1));
}

// Its logger puts the month first.
std::optional<double> nanotron_timestamp(std::string_view text) {
  static const RE2 date(R"((\d\d/\d\d)/(\d{4})( \d\d:\d\d:\d\d))", RE2::Latin1);
  std::string reordered;
  if (!RE2::Extract({text.data(), text.size()}, date, R"(\2/\1\3)", &reordered)) {
    return find_timestamp(text);
  }
  return find_timestamp(reordered);
}

class NanotronSteps : public StepFormat {
 public:
  bool read(const JobLine& line, Timeline& timeline) override {
    const std::string_view text = line.text;
    if (contains(text, "grad_accum: ") && contains(text, "train_steps: ")) {
      has_start_up_ = true;
      timeline.set_count(setting::global_batch, value_after(text, "global_batch_size"));
      timeline.set_count(setting::gradient_accumulation, value_after(text, "grad_accum"));
      timeline.set_count(setting::sequence_length, value_after(text, "sequence_length"));
    }
    if (!contains(text, "time_per_iteration_ms")) return false;
    static const RE2 step_line(
        R"(iteration: (\d{1,15}) / (\d{1,15}) \|.*time_per_iteration_ms: (\S+) \|)", RE2::Latin1);
    Sighting sighting;
    std::int64_t total = 0;
    std::string time;
    if (!RE2::PartialMatch({text.data(), text.size()}, step_line, &sighting.step, &total, &time)) {
      return false;
    }
    recognise();
    const auto time_ms = step_time_in(without_magnitude(time), line, timeline);
    if (!time_ms) return false;
    sighting.step_time_s = *time_ms / 1000;
    if (!line.clock_s) sighting.timestamp_s = nanotron_timestamp(text);
    sighting.nan_losses = is_not_finite(value_after(text, "lm_loss")) ? 1 : 0;
    // From 1,000 up the line rounds the batch, which then only serves to compare runs.
    if (const Word batch = value_after(text, "global_batch_size"); batch && !has_start_up_) {
      timeline.set(setting::global_batch, *batch);
    }
    timeline.log().total_steps = total;
    timeline.add(sighting, line);
    return true;
  }

  std::string remedy() const override {
    return "set logging.iteration_step_info_interval to 1 in nanotron's configuration";
  }

 private:
  bool has_start_up_ = false;
};

}  // namespace

std::unique_ptr<StepFormat> nanotron_steps() { return std::make_unique<NanotronSteps>(); }

}  // namespace shakedown::formats

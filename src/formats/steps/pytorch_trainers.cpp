#include <fmt/format.h>

#include "core/text.h"
#include "formats/log_line.h"
#include "formats/steps/step_format.h"
#include "text/regex.h"

// torchtitan, nanotron and nanoGPT: plain PyTorch loops that print one line for each step.
namespace shakedown::formats {
namespace {

Word tokens_of_titan_step(std::string_view text) {
  const std::size_t end = text.find(" tokens per train step");
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view before = text.substr(0, end);
  return before.substr(before.rfind(' ') + 1);
}

bool read_torchtitan_line(const JobLine& line, Timeline& timeline) {
  const std::string_view text = line.text;
  if (contains(text, "Trainer is initialized")) {
    timeline.recognise();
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
  static const Regex step_line(R"((?:^|[^\w])step:\s*(\d{1,15})\s+loss:\s*(\S+))");
  const Groups found = step_line.search(text);
  if (!found) return false;
  timeline.recognise();
  timeline.add({.step = found.integer(1),
                .timestamp_s = find_timestamp(text),
                .nan_losses = nan_losses_in(found[2])},
               line);
  return true;
}

bool read_nanogpt_line(const JobLine& line, Timeline& timeline) {
  const std::string_view text = line.text;
  if (const std::size_t at = text.find("tokens per iteration will be: "); at != text.npos) {
    timeline.recognise();
    timeline.set_tokens_of_step(replace_all(trim(text.substr(text.find(':', at) + 1)), ",", ""));
  }
  if (contains(text, "Overriding: max_iters")) {
    timeline.log().total_steps = count_in(value_after(text, "max_iters"));
  }
  if (!contains(text, "iter ")) return false;
  static const Regex step_line(R"(\biter (\d{1,15}): loss (\S+), time (\S+)ms)");
  const Groups found = step_line.search(text);
  if (!found) return false;
  timeline.recognise();
  const auto time_ms = step_time_in(found[3], line, timeline);
  if (!time_ms) return false;
  timeline.add({.step = found.integer(1),
                .step_time_s = *time_ms / 1000,
                .timestamp_s = find_timestamp(text),
                .nan_losses = nan_losses_in(found[2])},
               line);
  return true;
}

// "7.4K" is 7400.
std::string without_magnitude(Word word) {
  const std::string_view text = word.value_or("");
  const std::size_t power = text.empty() ? text.npos : std::string_view("KMBT").find(text.back());
  if (power == text.npos) return std::string(text);
  return fmt::format("{}e{}", text.substr(0, text.size() - 1), 3 * (power + 1));
}

// Its logger puts the month first.
std::optional<double> nanotron_timestamp(std::string_view text) {
  static const Regex date(R"((\d\d/\d\d)/(\d{4})( \d\d:\d\d:\d\d))");
  std::string reordered;
  return find_timestamp(RE2::Extract(text, date, R"(\2/\1\3)", &reordered) ? reordered : text);
}

struct NanotronSteps {
  bool operator()(const JobLine& line, Timeline& timeline) {
    const std::string_view text = line.text;
    if (contains(text, "grad_accum: ") && contains(text, "train_steps: ")) {
      has_start_up = true;
      timeline.set_count(setting::global_batch, value_after(text, "global_batch_size"));
      timeline.set_count(setting::gradient_accumulation, value_after(text, "grad_accum"));
      timeline.set_count(setting::sequence_length, value_after(text, "sequence_length"));
    }
    if (!contains(text, "time_per_iteration_ms")) return false;
    static const Regex step_line(
        R"(iteration: (\d{1,15}) / (\d{1,15}) \|.*time_per_iteration_ms: (\S+) \|)");
    const Groups found = step_line.search(text);
    if (!found) return false;
    timeline.recognise();
    const auto time_ms = step_time_in(without_magnitude(found[3]), line, timeline);
    if (!time_ms) return false;
    // From 1,000 up the line rounds the batch, which then only serves to compare runs.
    if (const Word batch = value_after(text, "global_batch_size"); batch && !has_start_up) {
      timeline.set(setting::global_batch, *batch);
    }
    timeline.log().total_steps = found.integer(2);
    timeline.add({.step = found.integer(1),
                  .step_time_s = *time_ms / 1000,
                  .timestamp_s = line.clock_s ? std::nullopt : nanotron_timestamp(text),
                  .nan_losses = nan_losses_in(value_after(text, "lm_loss"))},
                 line);
    return true;
  }

  bool has_start_up = false;
};

}  // namespace

StepFormat torchtitan_steps() {
  return {"torchtitan", read_torchtitan_line,
          "run torchtitan with --metrics.log_freq 1 for two steps or more, and keep the "
          "timestamps of its lines"};
}

StepFormat nanogpt_steps() {
  return {"nanogpt", read_nanogpt_line, "run nanoGPT with --log_interval=1"};
}

StepFormat nanotron_steps() {
  return {"nanotron", NanotronSteps{},
          "set logging.iteration_step_info_interval to 1 in nanotron's configuration"};
}

}  // namespace shakedown::formats

#include "formats/steps/step_log_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "core/text.h"
#include "formats/log_line.h"
#include "formats/steps/ending.h"
#include "formats/steps/failure_lines.h"
#include "formats/steps/metrics.h"
#include "formats/steps/step_format.h"
#include "text/encoding.h"
#include "text/regex.h"

namespace shakedown::formats {

namespace {

std::size_t gaps_between_records(const StepLog& log) {
  std::size_t gaps = 0;
  for (std::size_t at = 1; at < log.records.size(); ++at) {
    if (log.records[at].step - log.records[at].steps > log.records[at - 1].step) ++gaps;
  }
  return gaps;
}

// The step times come from a clock too coarse to show how they vary.
bool has_coarse_times(const StepLog& log) {
  constexpr double shortest_step_for_whole_seconds_s = 20;
  const StepRecord& last = log.records.back();
  const bool is_timed_by_clock = log.framework == "huggingface" || log.framework == "lightning" ||
                                 log.framework == "automodel";
  const double time_s = last.step_time_s * static_cast<double>(last.steps);
  return is_timed_by_clock && std::abs(time_s - std::round(time_s)) < 1e-7 &&
         last.step_time_s < shortest_step_for_whole_seconds_s;
}

// A line without a line end has as much in it as `whole_line`, an earlier one of its kind.
bool looks_whole(std::string_view line, std::string_view whole_line) {
  line = trim(line);
  if (line.ends_with("}}") || line.ends_with(']')) return true;
  const auto spaced = [](std::string_view text) {
    return replace_all(replace_all(replace_all(text, ",", " "), ";", " "), "|", " ");
  };
  const std::string now = spaced(line);
  const std::string before = spaced(whole_line);
  const auto words = split_words(now);
  const auto whole_words = split_words(before);
  if (whole_words.empty() || words.size() < whole_words.size()) return false;
  return words.back().size() >= whole_words.back().size() || words.back() == "ok";
}

const std::string known_step_logs =
    "give the job's standard output and standard error together; if its lines have a step and a "
    "time, give a pattern with named groups, or print a CSV with the header step,step_time_s";

}  // namespace

void infer_global_batch(StepLog& log) {
  const std::optional<double> samples = log.records.front().samples;
  const auto is_alike = [&](const StepRecord& record) { return record.samples == samples; };
  if (samples && std::ranges::all_of(log.records, is_alike)) {
    log.settings.try_emplace(setting::global_batch, fmt::format("{}", *samples));
  }
}

bool has_timed_step(const StepLog& log) {
  return std::ranges::any_of(log.records, [](const auto& step) { return step.step_time_s > 0; });
}

void check_whole_log(StepLog& log) {
  if (log.records.empty()) return;
  const auto warn = [&](const std::string& text) {
    log.warnings.push_back(log.source + ": " + text);
  };
  infer_global_batch(log);
  if (log.sampled) return;
  if (const std::size_t gaps = gaps_between_records(log); gaps > 0) {
    warn("the step numbers jump in " + counted(gaps, "place") + ", so some steps are not logged");
  }
  if (has_coarse_times(log)) {
    warn("its clock counts whole seconds, so percentiles of these steps mean little");
  }
}

// A format, and the log as that format reads it.
struct StepReading {
  StepFormat format;
  Timeline timeline;
};

struct StepLogReader::State {
  void add_formats(std::initializer_list<StepFormat> formats) {
    for (const StepFormat& format : formats) readings.push_back({format, {source, format.name}});
  }

  // The last reading has the only records, if any has.
  StepReading& best() {
    if (!readings.back().timeline.log().records.empty()) return readings.back();
    const auto recognised = std::ranges::find_if(
        readings, [](const StepReading& reading) { return reading.timeline.is_recognised(); });
    return recognised == readings.end() ? readings.front() : *recognised;
  }

  void read_steps(const JobLine& line) {
    for (auto reading = readings.begin(); reading != readings.end(); ++reading) {
      const bool is_step = reading->format.read(line, reading->timeline);
      if (is_step) last_step_line = line.text;
      const bool has_won = is_step
                               ? !reading->timeline.log().records.empty()
                               : reading->format.name == "csv" && reading->timeline.is_recognised();
      if (!has_won) continue;
      // The formats after this one can no longer win. After a CSV's header, bars cannot.
      const auto is_bar = [](const StepReading& each) { return each.format.name == "lightning"; };
      readings.erase(is_step ? reading + 1 : std::ranges::find_if(readings, is_bar),
                     readings.end());
      if (is_step) return;
    }
  }

  void follow_records(const StepLog& log) {
    const bool is_other_format = log.framework != framework;
    if (is_other_format) framework = log.framework;
    if (records > 0 && (is_other_format || log.records.size() < records)) ++generation;
    records = log.records.size();
  }

  void read_ending(const JobLine& line) {
    const Timeline& so_far = best().timeline;
    follow_records(so_far.log());
    const std::optional<Failure> failure = ending.read(line, so_far);
    const bool in_doubt = ending.is_in_doubt(so_far.log());
    // The steps may come from another format, such as DeepSpeed's or a callback's CSV.
    const bool has_nan = shows_trainers_nan(line.text);
    for (StepReading& reading : readings) {
      if (has_nan) reading.timeline.fail_newest_step(line);
      if (failure) reading.timeline.add_failure(*failure);
      reading.timeline.set_in_doubt(in_doubt);
    }
  }

  // Takes off what a pilot or the supervisor put in front: "1767225600.123456 [rank 3 on gpu7] ".
  JobLine job_line(std::string_view text, std::size_t number, std::optional<double> clock_s) {
    static const Regex saved(R"((\d{1,10}\.\d{6}) \[([^\]]+ on [^\]\s]+)\](?: |$))");
    JobLine line{text, source, number, clock_s};
    re2::StringPiece rest(text);
    re2::StringPiece printer;
    double at_s = 0;
    if (!clock_s && RE2::Consume(&rest, saved, &at_s, &printer)) {
      line = {rest, source, number, at_s, printer};
    }
    // After a nested bar, tqdm moves the cursor back up.
    line.is_nested_bar = contains(line.text, "]\x1b[A") || contains(line.text, " \x1b[A");
    line.text = without_colour(line.text, uncoloured);
    if (contains(line.text, "\u00A0"))
      line.text = uncoloured = replace_all(line.text, "\u00A0", " ");
    return line;
  }

  std::string source;
  // Where a log has the lines of several formats, the first of these wins.
  std::vector<StepReading> readings;
  Ending ending;
  std::string uncoloured;
  std::string last_step_line;
  int generation = 0;
  // The best reading's, as of the line before.
  std::string framework;
  std::size_t records = 0;
};

StepLogReader::StepLogReader(std::string source, const std::optional<std::string>& pattern,
                             Feed feed)
    : state_(std::make_unique<State>()) {
  state_->source = std::move(source);
  if (pattern) {
    state_->add_formats({pattern_steps(*pattern)});
    state_->readings.front().timeline.recognise();
    return;
  }
  state_->add_formats({csv_steps(feed), mlperf_steps(), megatron_steps(), nemo_steps(),
                       torchtitan_steps(), maxtext_steps(), deepspeed_steps(), automodel_steps(),
                       nanotron_steps(), nanogpt_steps(), lightning_steps(), huggingface_steps()});
}

StepLogReader::StepLogReader(StepLogReader&&) noexcept = default;
StepLogReader::~StepLogReader() = default;

void StepLogReader::read_line(std::string_view line, std::size_t line_number,
                              std::optional<double> clock_s) {
  for (const std::string_view text : split(line, '\r')) {
    const JobLine job_line = state_->job_line(text, line_number, clock_s);
    if (job_line.text.empty()) continue;
    state_->read_steps(job_line);
    state_->read_ending(job_line);
  }
}

void StepLogReader::read_line_of(const TextSource& text, std::string_view line) {
  if (!text.line_was_unfinished()) return read_line(line, text.line_number());
  const JobLine job_line = state_->job_line(line, text.line_number(), std::nullopt);
  if (trim(job_line.text).empty()) return;
  const std::string place = to_string(job_line.where());
  const bool whole = looks_whole(job_line.text, state_->last_step_line);
  if (whole) state_->read_steps(job_line);
  state_->read_ending(job_line);
  state_->best().timeline.log().warnings.push_back(
      place + ": the last line has no line end and may be cut off; " +
      (whole ? "it looks whole and was read" : "no step was taken from it"));
}

const StepLog& StepLogReader::log() const { return state_->best().timeline.log(); }
int StepLogReader::generation() const { return state_->generation; }

RunEnd StepLogReader::end() const {
  const StepReading& reading = state_->best();
  StepLog outcome{.failures = log().failures, .total_steps = log().total_steps, .end = log().end};
  // Records that turn out to be no steps do not count, and `outcome` has none.
  state_->ending.conclude(reading.timeline, reading.timeline.is_misled() ? outcome : log(),
                          outcome);
  return outcome.end;
}

std::optional<std::string> StepLogReader::shortcoming() const {
  const StepReading& reading = state_->best();
  const StepLog& steps = reading.timeline.log();
  const std::string& remedy = reading.format.remedy;
  if (reading.timeline.is_misled()) {
    return "nothing shows that the progress bar counts training steps: " + known_step_logs;
  }
  if (steps.records.empty()) {
    if (!reading.timeline.is_recognised()) return no_step_line + ": " + known_step_logs;
    return "the " + reading.format.name + " lines give no step time: " + remedy;
  }
  const std::size_t records = steps.records.size();
  const auto means =
      std::ranges::count_if(steps.records, [](auto& each) { return each.steps > 1; });
  if (std::cmp_greater(means * 2, records))
    return "each line is a mean of several steps, which hides the p95 step: " + remedy;
  if (!steps.sampled && gaps_between_records(steps) * 2 >= records)
    return "only some steps are logged: " + remedy;
  if (has_coarse_times(steps)) return "the step times are in whole seconds: " + remedy;
  return std::nullopt;
}

StepLog StepLogReader::finish() const {
  const StepReading& reading = state_->best();
  StepLog steps = log();
  if (reading.timeline.is_misled()) steps.records.clear();
  state_->ending.conclude(reading.timeline, steps, steps);
  check_whole_log(steps);
  return steps;
}

StepLog read_step_log(TextSource& text, const std::optional<std::string>& pattern) {
  if (is_event_file(text.head())) return read_event_file(text);
  if (!pattern && is_wandb_history(text.head())) return read_wandb_history(text);
  const std::string name = text.where().file;
  const bool empty = trim(text.head()).empty();
  StepLogReader reader(name, pattern, Feed::file);
  while (const auto line = text.next_line()) reader.read_line_of(text, *line);
  StepLog log = reader.finish();
  text.warn_of_cut_gzip(log.warnings);
  if (has_timed_step(log)) return log;
  if (empty) {
    throw bad_input({name, 1}, "the file is empty",
                    "check that the job ran and that its output went to this file");
  }
  const std::string why =
      reader.shortcoming().value_or("every step time is 0: check the job's timer");
  std::string cause = why.substr(0, why.find(": "));
  if (!log.failures.empty()) cause += "; the job failed with " + log.failures.front().text;
  throw bad_input({name, std::max<std::size_t>(1, text.line_number())},
                  "by the end of the file " + cause, why.substr(why.find(": ") + 2));
}

}  // namespace shakedown::formats

#include "formats/steps/timeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/text.h"
#include "formats/log_line.h"

namespace shakedown::formats {
namespace {

// Lines that arrive closer together than this came out of one buffer.
constexpr double shortest_step_s = 0.0002;
// Ranks print one step within this time of each other, clock skew included.
constexpr double rank_spread_s = 2;
// No skew between hosts explains a gap like this.
constexpr double restart_gap_s = 30;

std::optional<double> time_of_mention(const Repeats::Mention& mention) {
  return mention.written_s ? mention.written_s : mention.seen_s;
}

}  // namespace

bool Repeats::is_later_than_newest(const Mention& mention, double by_s) const {
  return mention.written_s && newest_ && newest_->written_s &&
         *mention.written_s > *newest_->written_s + by_s;
}

bool Repeats::falls_back(Printer& printer, const Mention& mention) const {
  std::vector<Printed>& steps = printer.steps;
  if (steps.empty() || mention.step > steps.back().step) return false;
  const bool has_clock = mention.written_s && newest_ && newest_->written_s;
  const bool up_to_date = printer.restarts == restarts_;
  const auto same = std::ranges::lower_bound(steps, mention.step, {}, &Printed::step);
  const bool printed = same->step == mention.step;
  if (printed) ++same->times;
  if (has_clock && up_to_date && !is_later_than_newest(mention, 0)) return false;
  if (!printed || mention.after_failure) return true;
  // Progress bars repeat their last step, also long after.
  if (mention.step == steps.back().step) return false;
  if (is_later_than_newest(mention, restart_gap_s)) return true;
  // A rank that lags has also printed the step before.
  if (same != steps.begin()) return same->times > std::prev(same)->times;
  const std::optional<double> now_s = time_of_mention(mention);
  const bool soon = now_s && printer.first_s && *now_s - *printer.first_s < rank_spread_s;
  return steps.size() > 2 && !soon;
}

Repeats::Meaning Repeats::classify(const Mention& mention) {
  const auto [entry, is_new] = printers_.try_emplace(mention.printer);
  Printer& printer = entry->second;
  const bool behind = newest_ && mention.step <= newest_->step;
  if (is_new) {
    // A job may come back on other hosts.
    const bool moved =
        behind && (mention.after_failure || is_later_than_newest(mention, restart_gap_s));
    printer.restarts = restarts_ + (moved ? 1 : 0);
  } else if (falls_back(printer, mention)) {
    printer.restarts = std::max(printer.restarts + 1, restarts_);
    printer.steps.clear();
  }
  if (printer.steps.empty()) printer.first_s = time_of_mention(mention);
  if (printer.steps.empty() || mention.step > printer.steps.back().step) {
    printer.steps.push_back({mention.step});
  }
  if (printer.restarts < restarts_ || (printer.restarts == restarts_ && behind)) {
    return Meaning::echo;
  }
  newest_ = mention;
  if (printer.restarts == restarts_) return Meaning::new_step;
  restarts_ = printer.restarts;
  return Meaning::restart;
}

Timeline::Timeline(std::string source, std::string framework) : framework_(std::move(framework)) {
  log_.source = std::move(source);
}

std::string printer_of(const JobLine& line) {
  return std::string(line.printer) + std::string(split_rank_label(line.text).label);
}

bool Timeline::is_news(const Sighting& sighting, const JobLine& line) {
  const Repeats::Meaning meaning = repeats_.classify(
      {sighting.step, printer_of(line), sighting.timestamp_s, line.clock_s, has_just_failed()});
  if (meaning == Repeats::Meaning::restart) restart(line);
  if (meaning != Repeats::Meaning::echo) return true;
  if (!previous_) return false;
  // Every rank of a running job prints the retry too.
  if (sighting.marked_retried && !log_.records.empty()) {
    return !line.clock_s || log_.records.back().retried == 0;
  }
  if (sighting.marked_failed || sighting.nan_losses > 0) note_echoed_failure(sighting, line);
  return false;
}

// One rank's failure counts even where another rank printed the step first.
void Timeline::note_echoed_failure(const Sighting& sighting, const JobLine& line) {
  auto record = log_.records.rbegin();
  while (record != log_.records.rend() && record->step > sighting.step) ++record;
  if (record != log_.records.rend() && record->step == sighting.step) {
    if (record->failed > 0) return;
    record->failed = std::max<std::int64_t>(1, sighting.nan_losses);
  }
  note_failed_step(sighting, line);
}

bool Timeline::add(const Sighting& sighting, const JobLine& line) {
  if (!is_news(sighting, line)) return false;
  just_failed_ = false;
  newest_step_ = sighting.step;
  if (sightings_++ == 0) has_own_clock_ = sighting.timestamp_s.has_value();
  note_failed_step(sighting, line);
  StepRecord record{.step = sighting.step,
                    .timestamp_s = has_own_clock_ ? sighting.timestamp_s : line.clock_s};
  if (sighting.step_time_s) {
    record.step_time_s = *sighting.step_time_s;
    if (sighting.is_mean) record.steps = steps_covered(sighting);
    append(sighting, record);
  } else if (previous_ && previous_->timestamp_s && record.timestamp_s &&
             sighting.step > previous_->step) {
    const double elapsed_s = *record.timestamp_s - *previous_->timestamp_s;
    // A coarse clock, or one rank's running ahead: a later line covers this step too.
    if (elapsed_s < shortest_step_s && elapsed_s > -2) return true;
    if (elapsed_s < 0) {
      throw bad_input(line.where(), "the clock runs backwards, which gives a negative step time",
                      "keep the lines of one host and one time zone, in the order printed");
    }
    record.steps = sighting.step - previous_->step;
    record.step_time_s = elapsed_s / static_cast<double>(record.steps);
    append(sighting, record);
  }
  previous_ = Mark{sighting.step, record.timestamp_s};
  return true;
}

// The first line after a start does not say how many steps it covers. It is like the others if its
// number fits their interval, and else the one step that Megatron prints on starting.
std::int64_t Timeline::steps_covered(const Sighting& sighting) {
  const auto opening_steps = [&](std::int64_t step) {
    const std::int64_t interval = interval_.value_or(1);
    return step > 0 && step % interval == 0 ? interval : 1;
  };
  if (!previous_) {
    opening_record_.reset();
    const std::optional<std::int64_t> resumed = std::exchange(resumed_after_, std::nullopt);
    if (resumed > 0 && resumed < sighting.step) return sighting.step - *resumed;
    if (!interval_) opening_record_ = log_.records.size();
    return opening_steps(sighting.step);
  }
  const std::int64_t gap = std::max<std::int64_t>(1, sighting.step - previous_->step);
  interval_ = gap;
  if (opening_record_ && log_.records.size() <= *opening_record_ + 2) {
    StepRecord& opening = log_.records[*opening_record_];
    opening.steps = opening_steps(opening.step);
  }
  return gap;
}

void Timeline::append(const Sighting& sighting, StepRecord record) {
  record.samples = sighting.samples ? sighting.samples : current_count(setting::global_batch);
  record.tokens = sighting.tokens ? sighting.tokens : tokens_of_step_;
  if (const auto length = current_count(setting::sequence_length);
      length && record.samples && !record.tokens) {
    record.tokens = *record.samples * *length;
  }
  record.failed = sighting.marked_failed ? 1 : sighting.nan_losses;
  record.skipped = sighting.skipped;
  if (reached_before_ && !sighting.counts_from_start) {
    record.retried =
        std::clamp<std::int64_t>(*reached_before_ - (record.step - record.steps), 0, record.steps);
  }
  if (sighting.marked_retried) record.retried = record.steps;
  log_.framework = framework_;
  log_.records.push_back(record);
}

void Timeline::note_failed_step(const Sighting& sighting, const JobLine& line) {
  if (!sighting.marked_failed && sighting.nan_losses == 0) return;
  if (!failed_sighting_ || *failed_sighting_ + 1 < sightings_) {
    const bool nan = sighting.nan_losses > 0;
    log_.failures.push_back({nan ? "nan-loss" : "crash",
                             fmt::format("step {} {} ({})", sighting.step,
                                         nan ? "has a NaN or infinite loss" : "is marked failed",
                                         to_string(line.where()))});
  }
  failed_sighting_ = sightings_;
}

void Timeline::fail_newest_step(const JobLine& line) {
  if (!log_.records.empty()) log_.records.back().failed = 1;
  if (!log_.failures.empty() && log_.failures.back().kind == "nan-loss") return;
  log_.failures.push_back(
      {"nan-loss", fmt::format("the loss is NaN or infinite ({})", to_string(line.where()))});
}

void Timeline::restart(const JobLine& line) {
  if (!previous_) return;
  log_.failures.push_back({"restart", fmt::format("the job went back after step {} ({})",
                                                  previous_->step, to_string(line.where()))});
  reached_before_ = std::max(reached_before_.value_or(0), previous_->step);
  previous_.reset();
  ++restarts_;
  just_failed_ = false;
}

void Timeline::start_over(const JobLine& line) {
  restart(line);
  repeats_ = {};
}

void Timeline::forget_steps() {
  log_.records.clear();
  log_.total_steps.reset();
  previous_.reset();
  repeats_ = {};
}

void Timeline::add_failure(const Failure& failure) {
  if (!std::exchange(just_failed_, true)) log_.failures.push_back(failure);
}

void Timeline::set(const std::string& name, std::string_view value) {
  std::string& current = current_[name];
  if (current == value) return;
  std::string& shown = log_.settings[name];
  const bool changed = !current.empty() && !log_.records.empty();
  shown = changed ? fmt::format("{} then {}", shown.substr(0, shown.find(" then ")), value)
                  : std::string(value);
  current = value;
}

void Timeline::set_count(const std::string& name, std::optional<std::string_view> value) {
  const std::optional<double> count = parse_finite(value.value_or(""));
  if (count && *count >= 1) set(name, fmt::format("{:.0f}", *count));
}

void Timeline::set_tokens_of_step(std::optional<std::string_view> value) {
  const std::optional<double> tokens = parse_finite(value.value_or(""));
  if (!tokens || *tokens < 1) return;
  tokens_of_step_ = tokens;
  set(setting::global_batch, fmt::format("{:.0f} tokens", *tokens));
}

std::optional<double> Timeline::current_count(const std::string& name) const {
  const auto found = current_.find(name);
  return found == current_.end() ? std::nullopt : parse_finite(found->second);
}

void Timeline::warn(const std::string& warning) {
  constexpr std::size_t most_warnings = 10;
  if (log_.warnings.size() < most_warnings &&
      std::ranges::find(log_.warnings, warning) == log_.warnings.end()) {
    log_.warnings.push_back(warning);
  }
}

}  // namespace shakedown::formats

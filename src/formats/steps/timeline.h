#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"
#include "records/step_log.h"

namespace shakedown::formats {

// A line of a job's output, without colours.
struct JobLine {
  std::string_view text;
  std::string_view source;
  std::size_t number = 0;
  std::optional<double> clock_s;
  // Who printed it, in output that shakedown has saved.
  std::string_view printer;
  // A progress bar that is drawn below another.
  bool is_nested_bar = false;

  Location where() const { return {std::string(source), number}; }
};

// The host or rank that printed the line, as far as its labels show.
std::string printer_of(const JobLine& line);

// What one line says of a step.
struct Sighting {
  std::int64_t step = 0;
  // Without one, the time is taken from the clock since the line before.
  std::optional<double> step_time_s;
  // The time is the mean since the line before.
  bool is_mean = false;
  std::optional<double> timestamp_s;
  // Unknown ones are taken from the global batch and the sequence length.
  std::optional<double> tokens;
  std::optional<double> samples;
  std::int64_t nan_losses = 0;
  std::int64_t skipped = 0;
  // The log itself says so.
  bool marked_failed = false;
  bool marked_retried = false;
  // The number counts from the job's last start, so it cannot show that a step ran before.
  bool counts_from_start = false;
};

// Tells why a step number shows up again: another rank printed it too, or the job restarted.
class Repeats {
 public:
  enum class Meaning { new_step, echo, restart };

  struct Mention {
    std::int64_t step = 0;
    // The host or rank that printed it, as far as that is known. Several ranks may share one.
    std::string printer;
    // By the log's clock and by the agent's.
    std::optional<double> written_s;
    std::optional<double> seen_s;
    // The job has failed since the newest step.
    bool after_failure = false;
  };

  Meaning classify(const Mention& mention);

 private:
  struct Printed {
    std::int64_t step = 0;
    std::size_t times = 1;
  };
  struct Printer {
    std::size_t restarts = 0;
    // Since its last restart, in rising order.
    std::vector<Printed> steps;
    std::optional<double> first_s;
  };

  bool falls_back(Printer& printer, const Mention& mention) const;
  bool is_later_than_newest(const Mention& mention, double by_s) const;

  std::map<std::string, Printer> printers_;
  std::size_t restarts_ = 0;
  std::optional<Mention> newest_;
};

// Builds the step log from sightings, by the rules that hold for every framework.
class Timeline {
 public:
  Timeline(std::string source, std::string framework);

  // False if another rank has told of this step already.
  bool add(const Sighting& sighting, const JobLine& line);
  // For a format that can tell a restart by itself.
  void start_over(const JobLine& line);
  // The lines so far were no steps after all.
  void forget_steps();
  // The job goes on from the checkpoint of this step.
  void resume_after(std::int64_t step) { resumed_after_ = step; }
  // For a format that prints the loss on a line of its own.
  void fail_newest_step(const JobLine& line);
  // Failure lines with no step between them are one event.
  void add_failure(const Failure& failure);

  // A value that changes between steps becomes "FIRST then LAST".
  void set(const std::string& name, std::string_view value);
  // Does nothing unless `value` is a positive whole number.
  void set_count(const std::string& name, std::optional<std::string_view> value);
  // For a trainer that gives its batch in tokens.
  void set_tokens_of_step(std::optional<std::string_view> value);
  void warn(const std::string& warning);

  // The lines so far show this framework, whether or not they gave a record.
  void recognise() { is_recognised_ = true; }
  bool is_recognised() const { return is_recognised_; }
  // If the log ended here, its records would turn out to be no steps.
  void set_misled(bool is_misled) { is_misled_ = is_misled; }
  bool is_misled() const { return is_misled_; }
  bool has_just_failed() const { return just_failed_; }
  // Also after a traceback or a signal, which the job may yet survive.
  bool may_have_failed() const { return just_failed_ || in_doubt_; }
  void set_in_doubt(bool in_doubt) { in_doubt_ = in_doubt; }
  // Also one that came too soon after the last record to give another.
  std::int64_t newest_step() const { return newest_step_; }
  std::size_t restarts() const { return restarts_; }
  std::size_t sightings() const { return sightings_; }
  const StepLog& log() const { return log_; }
  StepLog& log() { return log_; }

 private:
  struct Mark {
    std::int64_t step = 0;
    std::optional<double> timestamp_s;
  };

  bool is_news(const Sighting& sighting, const JobLine& line);
  void note_echoed_failure(const Sighting& sighting, const JobLine& line);
  void restart(const JobLine& line);
  void note_failed_step(const Sighting& sighting, const JobLine& line);
  std::int64_t steps_covered(const Sighting& sighting);
  void append(const Sighting& sighting, StepRecord record);
  std::optional<double> current_count(const std::string& name) const;

  std::string framework_;
  StepLog log_;
  Repeats repeats_;
  Settings current_;
  std::size_t sightings_ = 0;
  bool has_own_clock_ = false;
  // The line before, since the last restart.
  std::optional<Mark> previous_;
  // Steps up to here had run before the last restart.
  std::optional<std::int64_t> reached_before_;
  std::optional<std::int64_t> interval_;
  std::optional<std::int64_t> resumed_after_;
  // The first record since the last start, until the lines after it show what it covers.
  std::optional<std::size_t> opening_record_;
  std::optional<double> tokens_of_step_;
  std::int64_t newest_step_ = 0;
  std::size_t restarts_ = 0;
  // The number of the newest sighting that had failed.
  std::optional<std::size_t> failed_sighting_;
  bool is_recognised_ = false;
  bool is_misled_ = false;
  bool in_doubt_ = false;
  bool just_failed_ = false;
};

}  // namespace shakedown::formats

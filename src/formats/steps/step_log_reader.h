#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/error.h"
#include "records/step_log.h"
#include "text/text_source.h"

namespace shakedown::formats {

// The cause given for a text that no trainer's reader knows.
inline const std::string no_step_line = "no line gives a step time";

// A running job prints all sorts between its steps; in a file, a broken row is an error.
enum class Feed { live, file };

// Turns a job's output into records as it comes, whichever framework wrote it.
class StepLogReader {
 public:
  // `pattern` is a regular expression with named groups, for a log of no known framework.
  StepLogReader(std::string source, const std::optional<std::string>& pattern,
                Feed feed = Feed::live);
  StepLogReader(StepLogReader&&) noexcept;
  ~StepLogReader();

  // `clock_s` is when the agent saw the line; it stands in where the line has no timestamp.
  // Throws a bad-input Error at a step line that cannot be right.
  void read_line(std::string_view line, std::size_t line_number,
                 std::optional<double> clock_s = std::nullopt);
  // The line that `text` has just given. A last one without a line end is read only if it looks
  // whole, and gets a warning.
  void read_line_of(const TextSource& text, std::string_view line);

  // What has been understood so far, with the failures that are certain. Its records start afresh
  // when a better source than a progress bar turns up.
  const StepLog& log() const;
  // Goes up whenever records that log() had are taken back.
  int generation() const;
  // That of finish(), without its copy of the records.
  RunEnd end() const;
  // Why the lines so far cannot support a verdict (no step times, or only means over several
  // steps), with the framework's flag that would mend it.
  std::optional<std::string> shortcoming() const;
  // The log as it would be if it ended here: with its end, and with a traceback or a signal that
  // the job has not outlived among its failures. It may have no records.
  StepLog finish() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

bool has_timed_step(const StepLog& log);
// Where a log has the samples of each step and they never change, they are its global batch.
void infer_global_batch(StepLog& log);
// Draws the conclusions that need the whole log, with a warning for each.
void check_whole_log(StepLog& log);

// Refuses a file without records.
StepLog read_step_log(TextSource& text, const std::optional<std::string>& pattern);

}  // namespace shakedown::formats

#pragma once

#include <optional>
#include <string_view>

#include "formats/steps/timeline.h"

namespace shakedown::formats {

// What one line of a launcher, a trainer, NCCL or the system says about the job's end.
enum class Sign {
  none,
  // The job is dead.
  collective_error,
  nan_loss,
  crash,
  // The job is dead unless it steps on: a traceback's first line, an exception that can be
  // caught, or a shell's line about a process that may be a helper.
  traceback,
  trouble,
  // The job was sent a signal, after which it may still save and exit with 0.
  signal,
  // No failures, though a job dies of them with all the signs of a crash.
  cancellation,
  time_limit,
  // The trainer's closing words.
  closing
};

Sign sign_in(std::string_view text);

// The last line of a Python traceback, such as "[rank0]: torch.OutOfMemoryError: ...".
bool names_exception(std::string_view text);

// Hugging Face's Trainer leaves a NaN out of the mean loss that it prints, which is then 0.
bool shows_trainers_nan(std::string_view text);

// The failure that the line reports, if any. One line cannot show whether the job survives it or
// had been told to stop: StepLogReader::finish() weighs that.
std::optional<Failure> failure_in(const JobLine& line);

}  // namespace shakedown::formats

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnose/finding.h"
#include "records/journal.h"

namespace shakedown::supervise {

// Something that stopped or slowed the job, and what came of it.
struct Incident {
  double at_s = 0;
  // The name of a StopCause.
  std::string cause;
  std::optional<std::int64_t> step;
  std::string text;
  // The start in which it happened, from 1.
  int attempt = 0;
  // The job was stopped for it.
  bool stopped = false;
  // A slowdown that passed.
  bool is_over = false;
  std::vector<diagnose::Culprit> culprits;
  // Where its ranks were.
  std::vector<diagnose::Crowd> places;
  // A folder of what was collected, relative to the supervisor's.
  std::optional<std::string> evidence;
  // The blame and the moves that followed, in the journal's words.
  std::vector<std::string> consequences;
};
SHAKEDOWN_FIELDS(Incident, at_s, cause, step, text, attempt, stopped, is_over, culprits, places,
                 evidence, consequences)

// The oldest first.
std::vector<Incident> incidents_in(const JournalEvents& events);

}  // namespace shakedown::supervise

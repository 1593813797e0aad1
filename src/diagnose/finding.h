#pragma once

#include "diagnose/culprit.h"
#include "diagnose/scene.h"

namespace shakedown::diagnose {

// The ranks that are in one place.
struct Crowd {
  std::size_t count = 0;
  // As "0-16, 18-63". Empty where their numbers are unknown.
  std::string ranks;
  std::vector<std::string> hosts;
  std::string place;
};
SHAKEDOWN_FIELDS(Crowd, count, ranks, hosts, place)

struct Finding {
  // Likeliest first.
  std::vector<Culprit> culprits;
  // As "63 ranks wait in all-reduce 1,204; rank 17 on gpu03 has been asleep in ...".
  std::string summary;
  // Largest first.
  std::vector<Crowd> places;
  // Whole sentences.
  std::vector<std::string> unchecked;
  // Some rank waits for another, or is gone.
  bool shows_a_hang = false;
};
SHAKEDOWN_FIELDS(Finding, culprits, summary, places, unchecked)

SHAKEDOWN_ENUM(JobState, unknown, running, slow, hung)

struct Diagnosis {
  JobState state = JobState::unknown;
  Flat<Finding> finding;
  bool has_silent_hosts = false;
};
SHAKEDOWN_FIELDS(Diagnosis, state, finding)

// Who holds up a job that stands still. It names nobody where the evidence fits a shared cause, or
// fits one rank as well as another.
Finding find_odd_one(const Scene& scene);

// From flight-recorder dumps, RAS reports, stacks, watchdog logs and a supervisor's evidence, in
// files and folders. Throws a bad-input Error if there is none of those.
Diagnosis diagnose_saved(const std::vector<std::string>& paths);

}  // namespace shakedown::diagnose

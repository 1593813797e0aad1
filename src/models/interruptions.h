#pragma once

#include <optional>

#include "records/evidence.h"
#include "records/journal.h"

// What a drill or a supervised job shows of interruptions.
namespace shakedown::models {

struct MeasuredRestart {
  // From the fault until work begins again, without the image pull. Steps that are done again are
  // left out too, since the goodput's model counts those itself.
  double restart_s = 0;
  // Unknown where no host was prepared.
  std::optional<double> image_pull_s;
  bool loaded_a_checkpoint = false;
};

// The candidate's last drill, if it recovered.
std::optional<MeasuredRestart> drilled_restart(const Evidence& evidence);

struct SupervisedFailures {
  int failures = 0;
  // Summed over the job's hosts, while it ran.
  double host_s = 0;
  // At its last start.
  int hosts = 0;
};

SupervisedFailures failures_in(const JournalEvents& journal);

}  // namespace shakedown::models

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/error.h"
#include "core/fields.h"
#include "core/units.h"
#include "options/value.h"

namespace shakedown::drill {

SHAKEDOWN_ENUM(FaultKind, kill, freeze, terminate)

struct DrillOptions {
  // Only `production = false`, written out, lets a drill run outside the lab.
  bool production = true;
  Location where;
  // Whose worker is ended. By default each side's last host.
  std::optional<std::string> host;
  std::optional<std::string> baseline_host;
  FaultKind fault = FaultKind::kill;
  // The job restarts itself, and is only watched.
  bool job_recovers = false;
  // By default, the known hosts that the drilled side does not use.
  std::optional<std::vector<std::string>> spares;
  // Afterwards the job is resumed once more, on this many hosts.
  std::optional<int> resize_to;
  // Where the job writes its checkpoints. May hold {scratch}.
  std::optional<std::string> checkpoints;
  // The fault waits for a complete checkpoint.
  bool needs_checkpoint = true;
  // Steps that show the job to be steady, before the fault and after it.
  std::int64_t steady_steps = 5;
  // Throughput counts as useful again at this share of what it was.
  double useful_share = 0.9;
  // For the steady state, and again for the recovery.
  std::optional<Seconds> limit;
};

// [drill]
DrillOptions read_drill_table(const OptionValue& table);

}  // namespace shakedown::drill

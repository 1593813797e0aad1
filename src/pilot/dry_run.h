#pragma once

#include <optional>
#include <string>
#include <vector>

#include "document/document.h"
#include "pilot/setup.h"

namespace shakedown::pilot {

struct PlannedStage {
  std::string stage;
  std::string work;
  std::optional<Seconds> expected;
  std::vector<std::string> launch_lines;
  // About the most that its probes send between zones.
  double probes_bytes = 0;
};
SHAKEDOWN_FIELDS(PlannedStage, stage, work, expected, launch_lines, probes_bytes)

// What a pilot would do. Every host counts as held from start to end.
struct DryRun {
  std::optional<Placement> baseline;
  Placement candidate;
  std::vector<int> looks;
  // How each host is reached, with COMMAND for what is started there.
  std::vector<std::string> launcher_lines;
  std::vector<PlannedStage> stages;
  std::size_t hosts = 0;
  std::optional<Seconds> expected;
  std::optional<double> expected_host_hours;
  // With all the runs that may be added.
  std::optional<double> most_host_hours;
  // About the most that all probes cost between zones, and what that rests on.
  double probes_usd = 0;
  std::string probes_basis;
  std::vector<std::string> warnings;
  // Tells this answer from that of a pilot that ran.
  bool dry_run = true;
};
SHAKEDOWN_FIELDS(DryRun, baseline, candidate, looks, launcher_lines, stages, hosts, expected,
                 expected_host_hours, most_host_hours, probes_usd, probes_basis, dry_run)

// Works away from the cluster too, with made-up hosts where the recipe gives only counts.
DryRun dry_run(const Recipe& recipe);

Blocks dry_run_blocks(const DryRun& plan);

}  // namespace shakedown::pilot

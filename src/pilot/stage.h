#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fleet/fleet.h"
#include "pilot/setup.h"

namespace shakedown::pilot {

// What a dry run says of a stage. Times are estimates, and leave out start-up.
struct StagePreview {
  std::string work;
  std::optional<Seconds> time;
  std::vector<std::string> launch_lines;
};

// A rung of the pilot. To add one, define it in a file of its own and list it in pilot_stages().
struct Stage {
  std::string name;
  // Why the recipe or its hosts leave the stage nothing to do.
  std::optional<std::string> (*why_skipped)(const Setup&);
  // Going by the records alone, so that a finished pilot needs no hosts.
  bool (*is_finished)(const Setup&, const Evidence&);
  // Measures and records what is still missing. A gate stops the pilot.
  std::optional<Gate> (*run)(const Setup&, fleet::Fleet&, RunDirectory&);
  StagePreview (*preview)(const Setup&);
};

Stage preflight_stage();
Stage net_stage();
Stage collectives_stage();
Stage storage_stage();
Stage job_stage();
Stage drill_stage();

// Cheapest first.
std::vector<Stage> pilot_stages();

Gate gate_from(const std::string& stage, const Error& error);
// A gate that names the hosts whose agents are gone, if any are.
std::optional<Gate> gate_for_lost_hosts(const std::string& stage, const Setup& setup,
                                        fleet::Fleet& fleet);

}  // namespace shakedown::pilot

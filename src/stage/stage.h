#pragma once

#include <any>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "document/document.h"
#include "fleet/agent/tasks.h"
#include "fleet/fleet.h"
#include "records/run_directory.h"
#include "stage/context.h"

namespace shakedown {
struct Command;
}

namespace shakedown::stage {

// What a dry run says of a stage. Times are estimates, and leave out start-up.
struct Preview {
  std::string work;
  std::optional<Seconds> time;
  std::vector<std::string> launch_lines;
  // About the most payload that its probes send between zones.
  double probes_bytes = 0;
};

// How the hosts are watched while a stage runs.
struct Watching {
  bool monitor = true;
  // What our own probes send between zones is billed too.
  bool traffic = true;
  // The stage times idle round trips of its own, so the monitor sends few probes.
  bool quietly = false;
};

// All that the rest of shakedown knows of a stage. It is defined in the stage's folder and listed
// in stages/all/table.cpp. A stage leaves out the parts that it does not have.
struct Stage {
  // Of its table in a recipe too.
  std::string name;
  // Gives the defaults where there is no table.
  std::any (*read_options)(const std::optional<OptionValue>& table) = nullptr;

  // Why the hosts or the job leave it nothing to do.
  std::function<std::optional<std::string>(const Context&)> why_idle;
  // Going by the records alone, so that a finished run directory needs no hosts.
  std::function<bool(const Context&, const Evidence&)> is_finished;
  // Asked before any host is reached for it.
  std::function<std::optional<Gate>(const Evidence&)> gate_before;
  // Measures and records what is still missing. A gate stops this stage and all later ones.
  std::function<std::optional<Gate>(const Context&, fleet::Fleet&, RunDirectory&)> run;
  std::function<Preview(const Context&)> preview;
  Watching watching;

  // A section with no blocks is left out of the report.
  Section (*section)(const Evidence&) = nullptr;
  Command (*command)() = nullptr;
  agent::Tasks (*host_tasks)() = nullptr;
};

// It is turned off, or idle.
std::optional<std::string> why_skipped(const Stage& stage, const Context& context);

Gate gate_from(const std::string& stage, const Error& error);
// A gate that names the hosts whose agents are gone, if any are.
std::optional<Gate> gate_for_lost_hosts(const std::string& stage, const Context& context,
                                        fleet::Fleet& fleet);

}  // namespace shakedown::stage

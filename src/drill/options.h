#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/error.h"
#include "core/fields.h"
#include "core/units.h"
#include "options/value.h"
#include "records/placement.h"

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

// Whom a drill may hurt. Outside the lab the recipe must say that this is not production, and the
// user must name the host.
struct Permit {
  // Nothing if the recipe asks for no drill.
  std::optional<DrillOptions> options;
  std::optional<Placement> baseline;
  Placement candidate;
  bool stays_in_lab = false;
  std::vector<std::string> confirmed;

  // The host whose worker is ended on that side.
  Host victim(const Placement& side) const;
  // What the user would have to confirm: each side's victim.
  std::string victims() const;

  // Why no confirmation could let the drill run.
  std::optional<std::string> why_barred() const;
  bool is_confirmed(const Placement& side) const;
  // Why the drill on that side may not run as things stand.
  std::optional<std::string> why_refused(const Placement& side) const;

  // Each throws unless the hosts make sense: those of the recipe, or those typed, as "b2,a4".
  void check_recipe() const;
  void confirm(const std::string& hosts);
  // Nothing unless someone is at the terminal, and answers.
  std::optional<std::string> ask_for_confirmation() const;
};

std::string skipped_drill_warning(const std::string& placement, const std::string& why);

}  // namespace shakedown::drill

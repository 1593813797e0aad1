#pragma once

#include <optional>
#include <string>

#include "drill/options.h"
#include "records/placement.h"

namespace shakedown::drill {

// Whom a drill may hurt. Outside the lab the recipe must say that this is not production, and the
// user must name the host.
struct Permit {
  // Nothing if the recipe asks for no drill.
  std::optional<DrillOptions> options;
  std::optional<Placement> baseline;
  Placement candidate;
  bool stays_in_lab = false;
  // What the user has named, as "b2,a4".
  std::optional<std::string> confirmation;

  // The host whose worker is ended on that side.
  Host victim(const Placement& side) const;
  // What the user would have to confirm: each side's victim.
  std::string victims() const;

  // Why no confirmation could let the drill run.
  std::optional<std::string> why_barred() const;
  bool is_confirmed(const Placement& side) const;
  std::string why_unconfirmed() const;

  // Throws unless the hosts that the recipe and the confirmation name make sense.
  void check() const;
  // Nothing unless someone is at the terminal, and answers.
  std::optional<std::string> ask_for_confirmation() const;
};

}  // namespace shakedown::drill

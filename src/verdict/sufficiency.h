#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "records/verdict.h"
#include "verdict/findings.h"

namespace shakedown::verdict {

// Where a comparison stands among its planned looks. Each look is another chance of a wrong
// accept, so several looks share the 5% that a single one has to itself.
struct Look {
  double confidence = 0.95;
  // The runs a side at the next look; none at the last.
  std::optional<std::size_t> next;
  // Past one look and short of the next, where no threshold may decide.
  bool between = false;
};

// `verdict` has its runs already.
Look look_at(const std::vector<int>& looks, const Verdict& verdict);

// Finds what the runs are too few, too short or too coarse to show. `verdict` has its runs already.
void check_sufficiency(const Look& look, const Verdict& verdict, Findings& findings);

}  // namespace shakedown::verdict

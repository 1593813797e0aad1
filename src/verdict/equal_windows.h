#pragma once

#include <optional>
#include <string>
#include <vector>

#include "verdict/stretch.h"

namespace shakedown::verdict {

// Cuts the runs to the steps that all of them took, which hold the same checkpoints and
// evaluations; or, where those are few, to the same number of steps. A failed run stays whole.
void cut_to_equal_windows(std::vector<Stretch>& runs);

// Whether the runs that did not fail cover the same step numbers.
bool cover_the_same_steps(const std::vector<Stretch>& runs);

// What was compared and what was dropped, in sentences. Unknown if no step was measured.
std::optional<std::string> describe_windows(const std::vector<Stretch>& runs, bool warmup_is_found);

}  // namespace shakedown::verdict

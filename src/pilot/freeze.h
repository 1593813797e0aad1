#pragma once

#include <string>
#include <vector>

#include "pilot/placements.h"
#include "records/run_directory.h"

namespace shakedown::pilot {

// Stands for the content of a container image or any other file.
std::string image_fingerprint(const ImageFile& image);

// The recipe's values and the hosts that they led to, without secrets.
FrozenInputs freeze(const Recipe& recipe, const Placements& placements);

// One line for each input that differs.
std::vector<std::string> changes_between(const FrozenInputs& before, const FrozenInputs& now);

// Those in which a change would not show, since another user's key sealed what they withhold.
std::vector<std::string> inputs_under_another_key(const FrozenInputs& before,
                                                  const FrozenInputs& now);

}  // namespace shakedown::pilot

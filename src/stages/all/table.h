#pragma once

#include <string>
#include <vector>

#include "stage/stage.h"

namespace shakedown::stages {

// In the order in which they run, which is the cheapest first, and in which the report shows them.
const std::vector<stage::Stage>& all();

// The names of their tables in a recipe.
std::vector<std::string> table_names();
// Without a recipe, every stage is on and has its defaults.
stage::Options read_options(const std::optional<OptionValue>& recipe);

std::vector<Section> sections_of(const Evidence& evidence);

}  // namespace shakedown::stages

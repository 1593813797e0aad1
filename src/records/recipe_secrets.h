#pragma once

#include <optional>
#include <string>

#include "records/placement.h"

// Keeps a recipe's secrets out of the run directory. What is withheld leaves a sealed digest, so
// that a change still shows.
namespace shakedown {

// Tells this process's own cleaner of them.
void learn_recipe_secrets(const Json& recipe);

// Of env tables, and of NAME=value in other text, only the variables that are known to tune a job
// keep their values.
Json recipe_without_secrets(const Json& recipe);
Placement placement_without_secrets(Placement placement, const Json& recipe);

// For two stored values. Unknown if they can differ only in what another key sealed.
std::optional<bool> are_same_but_for_seals(const std::string& one, const std::string& other);

// A stored recipe's numbers, switches and quantities, without any other text.
std::string figures_of_recipe(const std::string& text);

}  // namespace shakedown

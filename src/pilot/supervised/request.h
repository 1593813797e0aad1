#pragma once

#include "options/command.h"
#include "pilot/recipe.h"
#include "supervise/supervisor.h"

namespace shakedown::pilot {

// The recipe's job on `side`, as yet without spares.
supervise::Assignment assignment_of(const Recipe& recipe, const Placement& side);
// Once its hosts and spares are known: where they sit, and the shape that the job must keep.
void lay_out(supervise::Assignment& assignment, const JobRecipe& job,
             const std::vector<std::string>& topology_files, std::vector<std::string>& warnings);

std::vector<Option> supervise_options();

// What was typed overrules the recipe, if there is one.
supervise::Assignment assignment_from(const Arguments& arguments,
                                      std::vector<std::string>& warnings);

}  // namespace shakedown::pilot

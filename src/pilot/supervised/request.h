#pragma once

#include "options/command.h"
#include "supervise/supervisor.h"

namespace shakedown::pilot {

std::vector<Option> supervise_options();

// What was typed overrules the recipe, if there is one.
supervise::Assignment assignment_from(const Arguments& arguments,
                                      std::vector<std::string>& warnings);

}  // namespace shakedown::pilot

#pragma once

#include "checkpoints/options.h"
#include "options/command.h"

namespace shakedown::checkpoints {

// Adds how a finished checkpoint is known, and where its durable copy goes.
std::vector<Option> with_checkpoint_layout_options(std::vector<Option> options);
// Adds those, --checkpoints, the ways to ask for one, and the deadline.
std::vector<Option> with_checkpoint_options(std::vector<Option> options);
// What was typed overrides the recipe's `options`.
CheckpointOptions checkpoint_options_from(const Arguments& arguments,
                                          CheckpointOptions options = {});

}  // namespace shakedown::checkpoints

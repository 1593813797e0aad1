#pragma once

#include "checkpoints/options.h"

namespace shakedown::checkpoints {

// Throws a bad-input Error for options that contradict each other, or lack one that they need.
void check_checkpoint_options(const CheckpointOptions& options);
// Absolute, and without a slash at its end.
std::string checkpoint_path(const std::string& text);
// A folder becomes absolute. Throws a bad-input Error without a place.
std::string checked_durable_url(const std::string& text);

}  // namespace shakedown::checkpoints

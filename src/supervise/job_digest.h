#pragma once

#include <optional>
#include <string>

#include "job/run.h"

namespace shakedown::supervise {

// Tells commands apart without storing them.
std::string digest_of(const job::JobSpec& job);
// Unknown for a digest that was sealed with another key.
std::optional<bool> is_digest_of(const std::string& digest, const job::JobSpec& job);

}  // namespace shakedown::supervise

#pragma once

#include <string>
#include <vector>

#include "supervise/status.h"

namespace shakedown::supervise {

std::string supervision_text(const Status& status, const std::vector<Recovery>& recoveries);

}  // namespace shakedown::supervise

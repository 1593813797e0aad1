#pragma once

#include <functional>

#include "pilot/stage.h"

namespace shakedown::pilot {

// Does `work` on all of the pilot's hosts, and records what the monitors saw meanwhile as `stage`.
std::optional<Gate> run_monitored(const std::string& stage, const Setup& setup, fleet::Fleet& fleet,
                                  RunDirectory& directory,
                                  const std::function<std::optional<Gate>()>& work);

}  // namespace shakedown::pilot

#pragma once

#include <functional>

#include "stage/stage.h"
#include "stages/monitor/timeline/timeline.h"

namespace shakedown::monitor {

stage::Stage monitor_stage();
agent::Tasks monitor_tasks();

// Does `work` on all of the hosts, and records what the monitors saw meanwhile as `stage`.
std::optional<Gate> run_monitored(const std::string& stage, const stage::Context& context,
                                  fleet::Fleet& fleet, RunDirectory& directory,
                                  const std::function<std::optional<Gate>()>& work,
                                  const stage::Watching& watching = {});

// It tells of the job's steps, so it follows the job's sections and not the other stages'.
Section timeline_section(const Evidence& evidence, const std::optional<PilotTimeline>& timeline);

}  // namespace shakedown::monitor

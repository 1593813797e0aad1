#pragma once

#include "fleet/agent/tasks.h"

namespace shakedown {
struct Command;
}

namespace shakedown::burn {

// Given {order, env}, "survey_devices" gives a Survey, and "burn" a HostBurn.
agent::Tasks burn_tasks();
// One more of them. It takes {folder, mib}, and gives a DiskSpeed.
Json time_disk(const Json& arguments);
// The tasks leave the devices to this command, with a process for each. A GPU that hangs or fails
// then takes neither the agent nor another GPU's measurement with it.
Command burn_worker_command();

// For a survey, which may have to start the driver, and for the copies.
constexpr Seconds short_work_limit{150};

}  // namespace shakedown::burn

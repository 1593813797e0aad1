#pragma once

#include "job/run.h"
#include "options/setting.h"

namespace shakedown::job {

// How the user's command is started and read: flags of `supervise`, and keys of a recipe's [job].
SettingList settings_of(JobSpec& job);

}  // namespace shakedown::job

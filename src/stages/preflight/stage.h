#pragma once

#include "stage/stage.h"

namespace shakedown::preflight {

stage::Stage preflight_stage();
Command preflight_command();
// They only collect, and change nothing on the host.
agent::Tasks preflight_tasks();

}  // namespace shakedown::preflight

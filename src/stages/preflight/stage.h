#pragma once

#include "stage/stage.h"

namespace shakedown::preflight {

stage::Stage preflight_stage();
Section host_gate_section(const Evidence& evidence);

}  // namespace shakedown::preflight

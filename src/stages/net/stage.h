#pragma once

#include "stage/stage.h"

namespace shakedown::net {

stage::Stage net_stage();

Section network_section(const Evidence& evidence);

}  // namespace shakedown::net

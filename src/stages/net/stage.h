#pragma once

#include "stage/stage.h"

namespace shakedown::net {

stage::Stage net_stage();
Command net_command();
Section network_section(const Evidence& evidence);

}  // namespace shakedown::net

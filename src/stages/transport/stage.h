#pragma once

#include "stage/stage.h"

namespace shakedown::transport {

stage::Stage transport_stage();

constexpr const char* section_title = "Transport";

}  // namespace shakedown::transport

#pragma once

#include "pilot/pilot.h"
#include "report/reply.h"

namespace shakedown::pilot {

// The verdict's answer, the cost, and where its report is.
Reply pilot_reply(const PilotResult& result);

}  // namespace shakedown::pilot

#pragma once

#include "fleet/fleet.h"
#include "stage/context.h"
#include "stage/examination.h"

namespace shakedown::burn {

// Times the disk under /var/tmp on each host. A cloud's volume is slow while it fills from its
// snapshot or has spent its burst, so one that lags earns only a warning.
void examine_disks(const stage::Context& context, fleet::Fleet& fleet,
                   stage::Examination& examination);

}  // namespace shakedown::burn

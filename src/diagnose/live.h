#pragma once

#include "core/host.h"
#include "diagnose/finding.h"
#include "diagnose/host/look.h"
#include "fleet/launcher.h"

namespace shakedown::diagnose {

struct LiveOptions {
  JobChoice job;
  Seconds patience{10};
};

// Watches the job on these hosts until its state is plain. It changes nothing there.
Diagnosis diagnose_live(const fleet::Launcher& launcher, const Hosts& hosts, LiveOptions options);

}  // namespace shakedown::diagnose

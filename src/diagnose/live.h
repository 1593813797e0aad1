#pragma once

#include "core/host.h"
#include "diagnose/finding.h"
#include "diagnose/host/look.h"
#include "fleet/launcher.h"

namespace shakedown::diagnose {

// Tells from one look after another whether a job runs or hangs.
class Motion {
 public:
  // A job is hung once it has stood still for `patience`.
  explicit Motion(Seconds patience) : patience_s_(patience.count()) {}

  // Nothing while it is too soon to say. `at_s` counts from the first look.
  std::optional<Diagnosis> take(Scene scene, double at_s);

 private:
  double patience_s_;
  std::optional<Scene> last_;
  double last_at_s_ = 0;
  // Some rank's main thread has, since the first look.
  bool has_run_ = false;
};

struct LiveOptions {
  JobChoice job;
  Seconds patience{10};
};

// Watches the job on these hosts until its state is plain. It changes nothing there.
Diagnosis diagnose_live(const fleet::Launcher& launcher, const Hosts& hosts, LiveOptions options);

}  // namespace shakedown::diagnose

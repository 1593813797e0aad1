#pragma once

#include "diagnose/finding.h"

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

}  // namespace shakedown::diagnose

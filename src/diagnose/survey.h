#pragma once

#include <functional>

#include "diagnose/host/look.h"
#include "fleet/fleet.h"

namespace shakedown::diagnose {

// One look at a job on all its hosts at once. It begins with this object, and changes nothing.
class Survey {
 public:
  using ChoiceOn = std::function<JobChoice(const std::string& host)>;

  Survey(fleet::Fleet& fleet, Hosts hosts, const ChoiceOn& choice_on, Seconds length);
  Survey(const Survey&) = delete;
  Survey& operator=(const Survey&) = delete;
  ~Survey();

  // All have answered, or their time is up.
  bool is_over() const;
  // Once. A host that has not answered is silent.
  Scene take();

 private:
  fleet::Fleet& fleet_;
  Hosts hosts_;
  std::map<std::string, fleet::RequestId> requests_;
  os::Deadline deadline_;
};

}  // namespace shakedown::diagnose

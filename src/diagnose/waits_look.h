#pragma once

#include <map>
#include <string>

#include "diagnose/stragglers.h"
#include "fleet/fleet.h"

namespace shakedown::diagnose {

// Times the ranks' waits on all hosts at once, while the caller goes on.
class WaitsLook {
 public:
  // `questions` are by host, and differ only in their ranks.
  WaitsLook(fleet::Fleet& fleet, const std::map<std::string, WaitsQuestion>& questions);
  WaitsLook(const WaitsLook&) = delete;
  WaitsLook& operator=(const WaitsLook&) = delete;
  ~WaitsLook();

  bool is_over() const;
  // Waits until it is over. A host that has not answered by then counts as unseen.
  Stragglers finish();

 private:
  WaitsSeen collect(const os::Deadline& deadline);

  fleet::Fleet& fleet_;
  std::map<std::string, fleet::RequestId> requests_;
  os::Deadline deadline_{Seconds{0}};
};

// For a job that is making steps at an unknown pace. It takes three seconds, and longer only to
// make sure of a suspect.
Stragglers look_for_stragglers(fleet::Fleet& fleet,
                               const std::map<std::string, std::vector<RankToTime>>& ranks);

}  // namespace shakedown::diagnose

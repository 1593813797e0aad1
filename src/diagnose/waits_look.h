#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/culprit.h"
#include "diagnose/waits.h"
#include "fleet/fleet.h"

// In a synchronous job all ranks have the same step time, so the straggler is the one that does
// not wait.
namespace shakedown::diagnose {

struct WaitsSeen {
  std::map<std::string, HostWaits> hosts;
  // As the lab's hosts do. A rank that queues for a processor then says nothing of its host.
  bool share_a_machine = false;
};

struct Straggler {
  Culprit culprit;
  // The share of the time that the others wait for it. Unknown for a GPU.
  std::optional<double> share;
};

struct Stragglers {
  // The worst first.
  std::vector<Straggler> found;
  // Ranks that held the others up on average, but maybe not step after step.
  std::vector<int> doubtful;
  // The most that any rank queued for a processor, as a share of the time.
  double queueing = 0;
  // Why a straggler could have been missed.
  std::optional<std::string> unchecked;
};

Stragglers find_stragglers(const WaitsSeen& seen);

// The same rank on the same host, or for a GPU the same host.
bool is_among(const Culprit& culprit, const std::vector<Straggler>& stragglers);
std::vector<Culprit> culprits_of(const std::vector<Straggler>& stragglers);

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

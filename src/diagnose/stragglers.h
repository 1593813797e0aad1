#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/culprit.h"
#include "diagnose/waits.h"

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

}  // namespace shakedown::diagnose

#pragma once

#include <string>
#include <vector>

#include "fleet/fleet.h"
#include "stage/examination.h"
#include "stages/burn/protocol.h"

// Burning all hosts at once, a round at a time.
namespace shakedown::burn {

struct TestedDevice {
  std::string host;
  Identity identity;
  // From the first round on, until its host is lost.
  std::vector<Burnt> rounds;
};

struct TestedHost {
  std::string name;
  std::string library;
  std::vector<TestedDevice> devices;
  std::vector<Copies> copies;
  bool is_lost = false;
};

struct Burn {
  bool on_gpus = true;
  // Those with a device that may be burnt.
  std::vector<TestedHost> hosts;
  // When each round ended, since 1970.
  std::vector<double> round_ends_s;
  // Also those that are left alone.
  std::vector<stage::DeviceIdentity> identities;
  std::vector<stage::Unchecked> unchecked;

  std::vector<const TestedDevice*> devices() const;
};

// Joins an entry that differs only in its hosts.
void add_unchecked(std::vector<stage::Unchecked>& list, const stage::Unchecked& entry);

// Finds each host's devices, and leaves out those that others use. `accelerators` is as in Terms.
Burn survey_hosts(fleet::Fleet& fleet, const Hosts& hosts, const Environment& env,
                  std::optional<int> accelerators);

struct RunningRound {
  // For each host of the burn that is not lost.
  std::vector<fleet::RequestId> requests;
  os::Deadline deadline;
};

// Returns at once. It fills in what `order` says of each host, and the seed.
RunningRound start_round(fleet::Fleet& fleet, const Burn& burn, Order order,
                         const Environment& env);
void finish_round(fleet::Fleet& fleet, const RunningRound& round, Burn& burn);

}  // namespace shakedown::burn

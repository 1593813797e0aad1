#pragma once

#include <map>
#include <string>
#include <vector>

#include "stage/examination.h"
#include "stage/terms.h"
#include "stages/burn/protocol.h"

// What the rounds so far say. A finding is confirmed only if two of them show it.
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

stage::Examination judge_burn(const Burn& burn, const stage::Expected& expected);
// The fabric's load takes its share of the devices in a soak, so no speed is held against them.
stage::Examination judge_lap(const Burn& burn);

// The parts of those two.

// Something that one round showed.
struct Sighting {
  std::size_t round = 0;
  stage::Finding finding;
  // Seen once and then no more, it is only a warning.
  bool may_pass = false;
};
using Sightings = std::vector<Sighting>;

void look_for_faults(const Burn& burn, Sightings& sightings, stage::Examination& examination);
void judge_burn_speeds(const Burn& burn, const stage::Expected& expected,
                       stage::Examination& examination);

std::map<std::string, std::vector<const TestedDevice*>> devices_by_kind(const Burn& burn);
// The slots for cards, and the ways between them, differ by design. So a card's peers are those in
// the same slot, and for copies those with the same `partner`.
std::string peer_group_of(const Identity& device, const std::string& partner = "");
// With the device and the command that reproduces it filled in.
stage::Finding finding_about(const Burn& burn, const TestedDevice& device, const std::string& check,
                             std::string text);
// "1410 MHz, 698 W, at most 71 C". Empty without sensors.
std::string describe_sensors(const Watched& watched);

}  // namespace shakedown::burn

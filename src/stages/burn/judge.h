#pragma once

#include <map>
#include <string>
#include <vector>

#include "stage/examination.h"
#include "stage/terms.h"
#include "stages/burn/measure.h"

// What the rounds so far say. A finding is confirmed only if two of them show it.
namespace shakedown::burn {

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

void vote_on_results(const Burn& burn, Sightings& sightings, stage::Examination& examination);
void look_for_faults(const Burn& burn, Sightings& sightings, stage::Examination& examination);
void judge_burn_speeds(const Burn& burn, const stage::Expected& expected,
                       stage::Examination& examination);

std::map<std::string, std::vector<const TestedDevice*>> devices_by_kind(const Burn& burn);
// With the device and the command that reproduces it filled in.
stage::Finding finding_about(const Burn& burn, const TestedDevice& device, const std::string& check,
                             std::string text);
// "1410 MHz, 698 W, at most 71 C". Empty without sensors.
std::string describe_sensors(const Watched& watched);

}  // namespace shakedown::burn

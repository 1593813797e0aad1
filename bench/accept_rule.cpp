// How often the rule for speeds finds a slow device, and accuses a sound one.
// usage: accept-rule [FLEETS]

#include <cstdio>
#include <cstdlib>
#include <string>

#include "stage/simulated_fleet.h"

namespace {

void show(const std::string& name, const shakedown::stage::SimulatedFleet& fleet, int fleets) {
  const auto tally = shakedown::stage::simulate_fleets(fleet, fleets);
  std::printf(
      "%-44s of %d slow, %d found, %d cleared; of %d fleets, accused in %d, in doubt in %d; %.1f "
      "rounds\n",
      name.c_str(), tally.slow_devices, tally.found, tally.cleared, fleets, tally.accused,
      tally.left_in_doubt, static_cast<double>(tally.rounds) / fleets);
}

}  // namespace

int main(int argc, char** argv) try {
  const int fleets = argc > 1 ? std::stoi(argv[1]) : 1000;
  show("512 hosts of 8, sound", {}, fleets);
  show("512 hosts of 8, 4 devices 10% slow", {.slow = 4}, fleets);
  show("512 hosts of 1, sound", {.devices = 512}, fleets);
  show("512 hosts of 1, 4 devices 10% slow", {.devices = 512, .slow = 4}, fleets);
  show("512 hosts of 8, which differ by 1% for good", {.slow = 4, .noise = 0.01, .spread = 0.01},
       fleets);
  show("512 hosts of 8, which differ by 2% for good", {.slow = 4, .noise = 0.005, .spread = 0.02},
       fleets);
  for (const std::size_t hosts : {2, 4, 8}) {
    for (const std::size_t slow : {0, 1}) {
      show(std::to_string(hosts) + " hosts, half disturbed, " +
               (slow == 0 ? "sound" : "one 15% slow"),
           {.devices = hosts, .slow = slow, .slow_speed = 0.85, .noise = 0.03, .disturbed = 0.5},
           fleets);
    }
  }
  return 0;
} catch (...) {
  return EXIT_FAILURE;
}

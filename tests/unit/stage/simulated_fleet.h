#pragma once

#include <random>
#include <vector>

#include "stage/yardstick.h"

// Measures made-up devices as a stage does: all of them again, while any is in doubt.
namespace shakedown::stage {

struct SimulatedFleet {
  std::size_t devices = 4096;
  // The first so many run at this share of the others' speed.
  std::size_t slow = 0;
  double slow_speed = 0.9;
  // Standard deviations: of each measurement, and of sound devices from each other for good.
  double noise = 0.02;
  double spread = 0;
  // The share of measurements from which a neighbour takes up to 40%.
  double disturbed = 0;
  Bar bar;
};

struct SimulatedTally {
  int fleets = 0;
  int slow_devices = 0;
  int found = 0;
  int cleared = 0;
  // Fleets in which that became of a sound device.
  int accused = 0;
  int left_in_doubt = 0;
  int rounds = 0;
};

inline std::vector<Judged> examine_simulated(const SimulatedFleet& fleet, std::mt19937_64& random,
                                             int& rounds) {
  std::normal_distribution<double> normal;
  std::uniform_real_distribution<double> share;
  std::vector<double> speeds(fleet.devices);
  for (std::size_t i = 0; i < speeds.size(); ++i) {
    speeds[i] = i < fleet.slow ? fleet.slow_speed : 1 + fleet.spread * normal(random);
  }
  std::vector<std::vector<double>> samples(fleet.devices);
  for (int round = 1;; ++round) {
    ++rounds;
    for (std::size_t i = 0; i < speeds.size(); ++i) {
      const double taken = share(random) < fleet.disturbed ? 0.4 * share(random) : 0;
      samples[i].push_back(speeds[i] * (1 + fleet.noise * normal(random)) * (1 - taken));
    }
    std::vector<Judged> judged = judge_speeds(samples, fleet.bar);
    if (!any_in_doubt(judged) || round == most_measurements) return judged;
  }
}

inline SimulatedTally simulate_fleets(const SimulatedFleet& fleet, int fleets) {
  std::mt19937_64 random{1};
  SimulatedTally tally{.fleets = fleets, .slow_devices = fleets * static_cast<int>(fleet.slow)};
  for (int i = 0; i < fleets; ++i) {
    const std::vector<Judged> judged = examine_simulated(fleet, random, tally.rounds);
    bool accused = false;
    bool doubted = false;
    for (std::size_t device = 0; device < judged.size(); ++device) {
      const Standing standing = judged[device].standing;
      if (device < fleet.slow) {
        tally.found += standing == Standing::slow ? 1 : 0;
        tally.cleared += standing == Standing::sound ? 1 : 0;
      } else {
        accused = accused || standing == Standing::slow;
        doubted = doubted || standing == Standing::in_doubt;
      }
    }
    tally.accused += accused ? 1 : 0;
    tally.left_in_doubt += doubted ? 1 : 0;
  }
  return tally;
}

}  // namespace shakedown::stage

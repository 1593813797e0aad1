#include "models/host_waits.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

namespace shakedown::models {
namespace {

constexpr int simulated_jobs = 2000;
// A longer job repeats this stretch.
constexpr double most_simulated_losses = 300;

struct SimulatedJob {
  double waited_s = 0;
  int most_in_repair = 0;
};

// Faults come in bursts, so each job has a rate of its own, exponential about the mean. The hosts
// in repair are then geometric, as the tail of the InfiniteHBD trace nearly is.
SimulatedJob simulate_losses(const HostLosses& losses, int spares, double running_s, int job) {
  const double per_s = -std::log((job + 0.5) / simulated_jobs) * losses.per_s;
  const double stretch_s = std::min(running_s, most_simulated_losses / per_s);
  std::minstd_rand random(static_cast<unsigned>(job) * 2654435761U + 1);
  const auto uniform = [&] { return static_cast<double>(random()) / std::minstd_rand::modulus; };
  SimulatedJob result;
  int in_repair = 0;
  for (double ran_s = 0; ran_s < stretch_s;) {
    const bool waits = in_repair > spares;
    const double loss_rate = waits ? 0 : per_s;
    const double rate = loss_rate + in_repair / losses.repair_s;
    (waits ? result.waited_s : ran_s) -= std::log(uniform()) / rate;
    if (ran_s < stretch_s) in_repair += uniform() * rate < loss_rate ? 1 : -1;
    result.most_in_repair = std::max(result.most_in_repair, in_repair);
  }
  if (stretch_s >= running_s) return result;
  // The stretch may end before the first repairs do, so the steady state sets a floor.
  const double steady = per_s * std::min(losses.repair_s, running_s);
  const double short_s = running_s * std::max(0.0, steady / (spares + 1.0) - 1);
  return {std::max(result.waited_s * running_s / stretch_s, short_s),
          std::max(result.most_in_repair,
                   static_cast<int>(std::min(steady + 3 * std::sqrt(steady), 1e9)))};
}

}  // namespace

std::vector<double> waits_for_hosts_s(const HostLosses& losses, int spares, double running_s) {
  std::vector<double> waits_s(simulated_jobs);
  for (int job = 0; job < simulated_jobs; ++job) {
    waits_s[job] = simulate_losses(losses, spares, running_s, job).waited_s;
  }
  return waits_s;
}

int spares_against_waits(const HostLosses& losses, double running_s, double share) {
  std::vector<int> needed(simulated_jobs);
  for (int job = 0; job < simulated_jobs; ++job) {
    needed[job] =
        simulate_losses(losses, std::numeric_limits<int>::max(), running_s, job).most_in_repair;
  }
  std::ranges::sort(needed);
  return needed.at(static_cast<std::size_t>(std::ceil(share * simulated_jobs)) - 1);
}

}  // namespace shakedown::models

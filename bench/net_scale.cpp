// Schedules and summarises every pair of 4,096 simulated hosts, and prints the JSON.

#include <fmt/format.h>

#include "core/json.h"
#include "stages/net/simulated_network.h"

int main() try {
  const auto net = shakedown::net::simulate_net(4096, {.budget = std::chrono::hours{8}});
  fmt::print("{}\n", shakedown::to_text(net.result));
  return net.coverage.measured_pairs == net.coverage.all_pairs ? 0 : 1;
} catch (...) {
  return 1;
}

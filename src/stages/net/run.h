#pragma once

#include <functional>
#include <optional>
#include <string>

#include "os/clock.h"
#include "stages/net/plan.h"

namespace shakedown::net {

// Every direction of up to 128 hosts is listed, and of up to 32 hosts with all its detail.
constexpr std::size_t most_listed_directions = 16'384;
constexpr std::size_t most_detailed_directions = 1024;

// Runs batches of probes between hosts.
class Prober {
 public:
  // A probe's round trips and its throughput may come in separate calls.
  using Take = std::function<void(const NetStep&, const Direction&, const ProbeOutcome&)>;

  virtual ~Prober() = default;
  // One step after another. Throws an Error that names the hosts of a probe that failed.
  virtual void run(const NetSteps& steps, const Take& take) = 0;
  // What the budget is spent by.
  virtual Seconds now() const { return os::steady_now(); }
  // What MPI used between the hosts, once it has run.
  virtual std::optional<std::string> mpi_transport() const { return std::nullopt; }
};

// Follows the plan, and leaves out pairs alone, then rounds, where time runs short. `after_rounds`
// comes before the closing steps, and outside the budget.
NetResult run_net_plan(const Hosts& hosts, const NetPlan& plan, Prober& prober,
                       const std::function<void()>& after_rounds);

}  // namespace shakedown::net

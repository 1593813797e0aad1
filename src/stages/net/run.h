#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "fleet/fleet.h"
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

// The fleet and the hosts must outlive a prober.
std::unique_ptr<Prober> make_tcp_prober(fleet::Fleet& fleet, const Hosts& hosts,
                                        const ProbeRoute& route);
// One rank on each host.
std::unique_ptr<Prober> make_mpi_prober(fleet::Fleet& fleet, const Hosts& hosts,
                                        const ProbeRoute& route);

struct HostPair {
  Host from;
  Host to;
  // The sender's, where its routes must not choose.
  std::optional<std::string> interface;
};

struct StreamOptions {
  // After a warm-up of at least 0.25 s.
  Seconds duration{0.3};
  int streams = 4;
  ProbeRoute route;
};

struct StreamRate {
  // Unknown if the probe failed, and then `failure` says why.
  std::optional<double> bits_per_s;
  std::string failure;
  // The kernel's, from the handshakes before the load.
  std::optional<double> rtt_us;
};

// Calling it waits for the traffic's end.
using PendingRates = std::function<std::vector<StreamRate>()>;
// TCP throughput from the first host of each pair to the second, all pairs at once. Returns once
// the traffic has begun. A pair that fails does not stop the others.
PendingRates start_streams(fleet::Fleet& fleet, const std::vector<HostPair>& pairs,
                           const StreamOptions& options);

}  // namespace shakedown::net

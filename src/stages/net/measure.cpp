#include "stages/net/measure.h"

#include <algorithm>

#include "fleet/all_hosts.h"
#include "stages/collectives/measure.h"
#include "stages/net/notes.h"
#include "stages/net/run.h"
#include "stages/net/slow_hosts/measure.h"

namespace shakedown::net {
namespace {

constexpr Seconds longest_slow_host_test{2};

bool looks_for_slow_hosts(const NetOptions& options) {
  return options.throughput && options.slow_hosts;
}

SlowHostOptions slow_host_options_for(const NetOptions& net) {
  const Seconds least = std::min(net.duration, StreamOptions{}.duration);
  const Seconds duration = std::clamp(net.duration / 2, least, longest_slow_host_test);
  return {{duration, net.streams, net.route}, net.expected_rate};
}

}  // namespace

NetResult measure_net(fleet::Fleet& fleet, const Hosts& hosts, const NetOptions& options,
                      const std::map<std::string, std::vector<std::string>>& paths) {
  if (hosts.size() < 2) return {.warnings = {"there is only one host, so no link was measured"}};
  const NetPlan plan(hosts, options, fleet::share_a_machine(fleet, hosts));
  const std::unique_ptr<Prober> prober =
      (options.over_mpi ? make_mpi_prober : make_tcp_prober)(fleet, hosts, options.route);
  // Before the long run, which leaves its hosts without burst credits and so slower than the rest.
  std::optional<SlowHostSearch> search;
  NetResult result = run_net_plan(hosts, plan, *prober, [&] {
    if (!looks_for_slow_hosts(options)) return;
    SlowHostOptions how = slow_host_options_for(options);
    how.paths = paths;
    search = find_slow_hosts(fleet, hosts, how);
  });
  if (search) result.slow_hosts = search->slow_hosts;
  result.slow_host_search = std::move(search);
  if (options.throughput || options.loaded || options.duplex) result.streams = options.streams;
  if (options.over_mpi) result.transport = "mpi";
  result.interface = options.route.interface;
  result.ip_version = options.route.ip_version;
  result.warnings = net_warnings(hosts, result);
  result.mpi_transport = prober->mpi_transport();
  if (!result.mpi_transport) return result;
  if (auto doubt = collectives::doubt_about_transport(fleet, {.hosts = hosts}, "MPI",
                                                      *result.mpi_transport)) {
    result.warnings.push_back(std::move(doubt->warning));
  }
  return result;
}

Seconds expected_net_time(const Hosts& hosts, const NetOptions& options, bool share_a_machine) {
  const Seconds probes = NetPlan(hosts, options, share_a_machine).expected_time();
  if (!looks_for_slow_hosts(options)) return probes;
  return probes + expected_slow_host_time(slow_host_options_for(options));
}

}  // namespace shakedown::net

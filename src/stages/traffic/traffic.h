#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/json.h"
#include "fleet/fleet.h"
#include "job/run.h"
#include "records/cost.h"
#include "stages/traffic/host_meter.h"

namespace shakedown::traffic {

// What the user knows of a peer. The first rule that fits, and says something, counts.
struct PeerRule {
  // Either may be left out. An address may end in '*'.
  std::optional<std::string> address;
  std::optional<int> port;
  std::optional<std::string> zone;
  std::optional<std::string> purpose;
};

// `counts` has an entry for each of `hosts`.
Traffic attribute_traffic(const Hosts& hosts, const std::vector<HostTraffic>& counts,
                          const std::vector<PeerRule>& rules);

// Counts the hosts' traffic from now on. A host that cannot count never stops a run: the traffic
// is then unknown, with a warning.
class TrafficWatch {
 public:
  TrafficWatch(fleet::Fleet& fleet, Hosts hosts);
  std::optional<Traffic> finish(const std::vector<PeerRule>& rules);
  // After that: whether data linked the hosts while this run was stepping.
  std::optional<bool> hosts_exchanged_data(const job::JobResult& result) const;

 private:
  std::optional<std::vector<Json>> ask_every_host(const std::string& task);

  fleet::Fleet& fleet_;
  Hosts hosts_;
  bool is_counting_;
  std::vector<HostTraffic> counts_;
  Seconds counted_at_{0};
};

}  // namespace shakedown::traffic

#include "stages/net/slow_hosts/measure.h"
#include "stages/preflight/steps.h"

namespace shakedown::preflight {

void look_for_slow_hosts(fleet::Fleet& fleet, const Examinees& hosts) {
  net::SlowHostOptions options;
  Hosts searched;
  for (const Examinee* host : hosts) {
    searched.push_back(host->host);
    options.machine_types[host->host.name] = host->notes.survey.value_or(HostSurvey{}).product;
  }
  const SlowHostSearch search = net::find_slow_hosts(fleet, searched, options);
  for (std::size_t i = 0; i < hosts.size(); ++i) hosts[i]->notes.speed = search.hosts[i];
}

}  // namespace shakedown::preflight

#include <algorithm>

#include "stages/fabric/inquiry.h"
#include "stages/fabric/rig.h"
#include "stages/fabric/stage.h"

namespace shakedown::fabric {
namespace {

void report_lap_load(const Load& load, const Reading& reading, const Gauge& gauge,
                     const Survey& last, stage::Examination& found) {
  if (reading.bits_per_s) {
    for (const Host& host : load.hosts) found.figures.push_back({"fabric-load", host.name});
    return;
  }
  const std::vector<std::string> suspects =
      reading.failed_at.empty() ? names_of(load.hosts) : reading.failed_at;
  const auto explains_it = [&](const std::string& host) {
    return !last.contains(host) ||
           std::ranges::count(found.findings, host, &stage::Finding::host) > 0;
  };
  if (!reading.is_wrong && std::ranges::any_of(suspects, explains_it)) return;
  stage::Finding finding{.check = "fabric-load",
                         .text = reading.is_wrong ? "gave wrong sums in an all-reduce"
                                                  : "stopped carrying traffic under load",
                         .at_s = os::wall_clock_s(),
                         .evidence = {reading.text},
                         .reproduce = gauge.command_for(load)};
  if (suspects.size() == 1) {
    finding.host = suspects[0];
  } else {
    finding.part = stage::Part::fleet;
    finding.hosts_behind = suspects;
  }
  found.findings.push_back(std::move(finding));
}

}  // namespace

stage::Lap start_lap(const stage::Context& context, fleet::Fleet& fleet, Seconds length) {
  // The burn has most of the GPUs' memory.
  const auto rig = std::make_shared<Rig>(set_up_rig(context, fleet, Bytes{128 << 20}));
  std::vector<Load> loads;
  for (const Hosts& zone :
       Inquiry(*rig->gauge, rig->usable, context.placements.candidate.paths, rig->terms).zones()) {
    if (zone.size() > 1 || rig->gauge->gpus > 1) loads.push_back({Load::Shape::ring, zone});
  }
  return [rig, loads, &fleet, under_way = rig->gauge->start(loads, length)] {
    const std::vector<Reading> readings = under_way();
    const Survey last = survey_hosts(fleet, rig->hosts);
    stage::Examination found{.stage = fabric_name, .unchecked = rig->unchecked};
    judge_port_counters({rig->survey, last}, rig->tcp_rails, found);
    for (std::size_t i = 0; i < loads.size(); ++i) {
      report_lap_load(loads[i], readings[i], *rig->gauge, last, found);
    }
    report_silent_hosts(fleet, rig->hosts, last, found);
    return found;
  };
}

}  // namespace shakedown::fabric

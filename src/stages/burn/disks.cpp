#include "stages/burn/disks.h"

#include <fmt/format.h>

#include "core/distribution.h"
#include "core/json.h"
#include "stages/burn/measure.h"

namespace shakedown::burn {

void examine_disks(const stage::Context& context, fleet::Fleet& fleet,
                   stage::Examination& examination) {
  // Its hosts have one disk between them.
  const bool is_shared = context.stand_in.has_value();
  const Json arguments{{"folder", "/var/tmp"}, {"mib", is_shared ? 1 : 1024}};
  std::map<std::string, fleet::RequestId> requests;
  for (const Host& host : context.placements.hosts()) {
    requests[host.name] = fleet.ask(host.name, "time_disk", arguments);
  }
  const os::Deadline deadline{Seconds{60}};
  std::map<std::string, DiskSpeed> speeds;
  for (const auto& [host, request] : requests) {
    try {
      speeds[host] = fleet.await(request, deadline).get<DiskSpeed>();
    } catch (const Error& error) {
      add_unchecked(examination.unchecked, {"disk-speed", {host}, error.what()});
    }
  }
  for (const auto& [verb, rate] : {std::pair{"write", &DiskSpeed::write_gb_per_s},
                                   std::pair{"read", &DiskSpeed::read_gb_per_s}}) {
    std::vector<double> rates;
    rates.reserve(speeds.size());
    for (const auto& [host, speed] : speeds) rates.push_back(speed.*rate);
    const double usual = median_of(rates).value_or(0);
    for (const auto& [host, speed] : speeds) {
      examination.figures.push_back({fmt::format("disk-{}", verb), host, "",
                                     is_shared ? std::nullopt : std::optional(speed.*rate),
                                     "GB/s"});
      if (is_shared || speed.*rate >= usual / 2) continue;
      examination.warnings.push_back(
          fmt::format("The disk of {} {}s {} GB/s, and that of most hosts {} GB/s.", host, verb,
                      format_number(speed.*rate), format_number(usual)));
    }
  }
}

}  // namespace shakedown::burn

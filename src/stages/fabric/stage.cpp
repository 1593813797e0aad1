#include "stages/fabric/stage.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/json.h"
#include "core/text.h"
#include "stages/fabric/inquiry.h"
#include "stages/fabric/nccl_gauge.h"
#include "stages/fabric/rig.h"

namespace shakedown::fabric {
namespace {

// RDMA ends at a zone's edge, and nothing was promised beyond it. So this only shows the rate.
void examine_all_zones(Inquiry& inquiry, Gauge& tcp) {
  const std::vector<Hosts> zones = inquiry.zones();
  if (zones.size() < 2) return;
  Load all{.shape = Load::Shape::ring, .rail = 0};
  for (const Hosts& zone : zones) all.hosts.insert(all.hosts.end(), zone.begin(), zone.end());
  const auto measure = [&] { return tcp.start({all}, transfer_time(inquiry.terms.level))().at(0); };
  Reading reading = measure();
  if (!reading.bits_per_s) reading = measure();
  if (!reading.bits_per_s) {
    inquiry.found.unchecked.push_back({"scaling", {}, "across zones, " + reading.text, true});
    return;
  }
  const std::string name =
      fmt::format("{} hosts in {} zones, by TCP", all.hosts.size(), zones.size());
  inquiry.found.figures.push_back({"scaling", "", name, *reading.bits_per_s / 1e9, "Gbit/s"});
}

void report_idle_adapters(const Rig& rig, stage::Examination& found) {
  std::set<std::string> idle;
  for (const Host& host : rig.usable) {
    std::string used = "+";
    for (const Rail& rail : rig.gauge->rails) used += rail.ends.at(host.name).adapter + "+";
    // A plugin's log may give only numbers.
    if (contains(used, " device ")) continue;
    for (const Port& port : rig.survey.at(host.name)) {
      const std::string adapter = "+" + port.name.substr(0, port.name.find(':')) + "+";
      if (port.is_rdma && port.is_up && !contains(used, adapter)) idle.insert(port.name);
    }
  }
  if (idle.empty()) return;
  found.unchecked.push_back({"rail",
                             {},
                             "NCCL did not use " + list_briefly({idle.begin(), idle.end()}) +
                                 ", so only their state and counters were read"});
}

std::optional<Gate> run_fabric(const stage::Context& context, fleet::Fleet& fleet,
                               RunDirectory& directory) {
  const Rig rig = set_up_rig(context, fleet, NcclSetup{}.largest_call);
  if (rig.usable.empty()) return stage::gate_for_lost_hosts(fabric_name, context, fleet);
  std::vector<Survey> surveys{rig.survey};
  Inquiry inquiry{*rig.gauge, rig.usable, context.placements.candidate.paths, rig.terms};
  stage::Examination& found = inquiry.found;
  found.unchecked = rig.unchecked;
  examine_insides(inquiry);
  const bool has_partners = rig.usable.size() > 1;
  if (has_partners) {
    examine_rails(inquiry);
    if (rig.gauge->gpus > 0) report_idle_adapters(rig, found);
  } else {
    found.unchecked.push_back({"rail", {}, "one host has no partner to send to"});
  }
  surveys.push_back(survey_hosts(fleet, rig.hosts));
  // A link that is down or flaps would be taken for a slow network in the rounds that follow.
  stage::Examination so_far;
  judge_port_counters(surveys, rig.tcp_rails, so_far);
  for (const stage::Finding& finding : so_far.findings) inquiry.set_aside.insert(finding.host);
  for (const Host& host : rig.usable) {
    if (!surveys.back().contains(host.name)) inquiry.set_aside.insert(host.name);
  }
  if (has_partners) {
    examine_host_rates(inquiry, rig.line_rates_apply);
    examine_groups(inquiry);
    examine_all_zones(inquiry, *make_tcp_gauge(fleet, rig.tcp_rails, std::nullopt));
  }
  examine_wrong_sums(inquiry);
  surveys.push_back(survey_hosts(fleet, rig.hosts));
  judge_port_states(surveys, found);
  judge_port_counters(surveys, rig.tcp_rails, found);
  report_silent_hosts(fleet, rig.hosts, surveys.back(), found);
  directory.add(found);
  return std::nullopt;
}

stage::Preview preview_fabric(const stage::Context& context) {
  constexpr Seconds tcp_warm_up{0.4};
  constexpr Seconds nccl_start{10};
  const auto terms = context.options.or_default<stage::Terms>();
  const Hosts hosts = context.placements.hosts();
  std::map<std::optional<std::string>, std::size_t> zones;
  std::size_t largest = 0;
  for (const Host& host : hosts) largest = std::max(largest, ++zones[host.zone]);
  const bool has_gpus = terms.accelerators != 0;
  const Seconds transfer = transfer_time(terms.level) + tcp_warm_up;
  // TCP takes each direction of a pair in turn. With GPUs, the hosts' insides and their whole rates
  // take a round each.
  const double rounds =
      (has_gpus ? 5 : 6) + static_cast<double>(group_sizes(largest, terms.level).size());
  // The ring over all zones leaves each once. A host that is alone in its zone needs a partner.
  double crossings = zones.size() > 1 ? static_cast<double>(zones.size()) : 0;
  for (const auto& [zone, size] : zones) crossings += size == 1 && zones.size() > 1 ? 12 : 0;
  return {.work = fmt::format("every rail of {}, by {}", counted(hosts.size(), "host"),
                              has_gpus ? "NCCL" : "TCP"),
          .time = std::min(rounds * (has_gpus ? transfer + nccl_start : transfer),
                           terms.stage_budget()),
          .probes_bytes = crossings * transfer.count() * stage::most_sent_bytes_per_s(context, 4)};
}

}  // namespace

stage::Stage fabric_stage() {
  return {.name = fabric_name,
          .why_idle = [](const stage::Context& context) -> std::optional<std::string> {
            if (context.options.find<stage::Terms>()) return std::nullopt;
            return "only `shakedown accept` runs it";
          },
          .is_finished =
              [](const stage::Context&, const Evidence& evidence) {
                return std::ranges::count(records_of<stage::Examination>(evidence), fabric_name,
                                          &stage::Examination::stage) > 0;
              },
          .run = run_fabric,
          .preview = preview_fabric,
          .host_tasks =
              [] {
                return agent::Tasks{{"survey_ports", survey_ports}};
              }};
}

}  // namespace shakedown::fabric

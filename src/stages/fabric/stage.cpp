#include "stages/fabric/stage.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/json.h"
#include "core/text.h"
#include "fleet/worker.h"
#include "stages/fabric/gauge.h"
#include "stages/fabric/inquiry.h"
#include "stages/fabric/ports.h"

namespace shakedown::fabric {
namespace {

const std::string fabric_name = "fabric";

// The hosts, and the gauge that suits them.
struct Rig {
  stage::Terms terms;
  Hosts hosts;
  Survey survey;
  std::vector<Rail> tcp_rails;
  std::unique_ptr<Gauge> gauge;
  // Those that the gauge can load.
  Hosts usable;
  bool line_rates_apply = true;
  std::vector<stage::Unchecked> unchecked;
};

// Some RDMA ports may be for storage. Without RDMA, the main interface is not for the GPUs.
int likely_adapters(const Rig& rig) {
  const int ports = active_rdma_ports(rig.survey);
  const int of_type = rig.terms.expected.adapters.value_or(0);
  if (of_type > 0) return ports > 0 ? std::min(ports, of_type) : of_type;
  return ports > 0 ? ports : static_cast<int>(rig.tcp_rails.size()) - 1;
}

void choose_nccl(Rig& rig, const stage::Context& context, fleet::Fleet& fleet, Bytes largest_call) {
  const stage::Terms& terms = rig.terms;
  const Environment env =
      stage::with_job_python(context.placements.candidate.env, context.job.spec);
  const auto probes = fleet::probe_for_nccl(fleet, {.hosts = rig.usable, .env = env});
  std::vector<int> counts;
  for (const auto& [host, probe] : probes) {
    if (probe.gpus > 0) counts.push_back(probe.gpus);
  }
  std::ranges::sort(counts);
  NcclSetup setup{
      .env = env,
      .gpus = terms.accelerators.value_or(counts.empty() ? 1 : counts[counts.size() / 2]),
      .adapters = likely_adapters(rig),
      .has_rdma = active_rdma_ports(rig.survey) > 0,
      .line_rate = line_rate_of(terms),
      .largest_call = largest_call};
  if (const auto& busbw = terms.expected.host_busbw_gb_per_s)
    setup.inside_rate = Bandwidth{*busbw * 8e9};
  stage::Unchecked without{.check = "nccl", .is_essential = true};
  for (const Host& host : rig.usable) {
    const fleet::NcclProbe& probe = probes.at(host.name);
    if (probe.gpus >= setup.gpus) {
      setup.hosts.push_back(host);
      continue;
    }
    without.hosts.push_back(host.name);
    without.why = "NCCL cannot run, so the GPUs' fabric was not measured: " +
                  probe.failure.value_or(host.name + " shows too few GPUs");
  }
  if (!without.hosts.empty()) rig.unchecked.push_back(std::move(without));
  rig.line_rates_apply = !setup.hosts.empty();
  if (setup.hosts.empty()) return;
  rig.usable = setup.hosts;
  rig.gauge = make_nccl_gauge(fleet, std::move(setup));
}

// `largest_call` bounds what NCCL takes of a GPU's memory.
Rig set_up_rig(const stage::Context& context, fleet::Fleet& fleet, Bytes largest_call) {
  Rig rig{context.options.or_default<stage::Terms>(), context.placements.hosts()};
  rig.survey = survey_hosts(fleet, rig.hosts);
  std::ranges::copy_if(rig.hosts, std::back_inserter(rig.usable),
                       [&](const Host& host) { return rig.survey.contains(host.name); });
  rig.tcp_rails = tcp_rails_in(rig.usable, rig.survey);
  const std::optional<Bandwidth> line = line_rate_of(rig.terms);
  if (rig.terms.accelerators != 0) {
    choose_nccl(rig, context, fleet, largest_call);
  } else if (line && active_rdma_ports(rig.survey) > 0) {
    rig.line_rates_apply = false;
    const std::string why =
        "without GPUs only TCP is measured, which cannot show what RDMA adapters carry; use "
        "ib_write_bw, and read its output with `shakedown inspect`";
    rig.unchecked.push_back({"network", {}, why});
  }
  if (!rig.gauge) rig.gauge = make_tcp_gauge(fleet, rig.tcp_rails, line);
  return rig;
}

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
  hold_against(finding, suspects);
  found.findings.push_back(std::move(finding));
}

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
  const std::string why = "NCCL did not use " + list_briefly({idle.begin(), idle.end()}) +
                          ", so only their state and counters were read";
  found.unchecked.push_back({"rail", {}, why});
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

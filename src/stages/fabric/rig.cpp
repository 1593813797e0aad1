#include "stages/fabric/rig.h"

#include <algorithm>

#include "core/json.h"
#include "fleet/worker.h"
#include "stages/fabric/nccl_gauge.h"

namespace shakedown::fabric {
namespace {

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
      .line_rate = terms.promised ? terms.promised : terms.expected.network,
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

}  // namespace

Rig set_up_rig(const stage::Context& context, fleet::Fleet& fleet, Bytes largest_call) {
  Rig rig{context.options.or_default<stage::Terms>(), context.placements.hosts()};
  const stage::Terms& terms = rig.terms;
  rig.survey = survey_hosts(fleet, rig.hosts);
  std::ranges::copy_if(rig.hosts, std::back_inserter(rig.usable),
                       [&](const Host& host) { return rig.survey.contains(host.name); });
  rig.tcp_rails = tcp_rails_in(rig.usable, rig.survey);
  const std::optional<Bandwidth> line = terms.promised ? terms.promised : terms.expected.network;
  if (terms.accelerators != 0) {
    choose_nccl(rig, context, fleet, largest_call);
  } else if (line && active_rdma_ports(rig.survey) > 0) {
    rig.line_rates_apply = false;
    rig.unchecked.push_back(
        {"network",
         {},
         "without GPUs only TCP is measured, which cannot show what RDMA adapters "
         "carry; use ib_write_bw, and read its output with `shakedown inspect`"});
  }
  if (!rig.gauge) rig.gauge = make_tcp_gauge(fleet, rig.tcp_rails, line);
  return rig;
}

Survey survey_hosts(fleet::Fleet& fleet, const Hosts& hosts) {
  std::vector<fleet::RequestId> requests;
  for (const Host& host : hosts) {
    const auto is_neighbour = [&](const Host& other) {
      return other != host && other.zone == host.zone;
    };
    const auto neighbour = std::ranges::find_if(hosts, is_neighbour);
    const Host& peer = neighbour != hosts.end() ? *neighbour
                       : host == hosts.front()  ? hosts.back()
                                                : hosts.front();
    requests.push_back(
        fleet.ask(host.name, "survey_ports", {{"peer", fleet.addressed(peer).reach_at()}}));
  }
  Survey survey;
  const os::Deadline deadline{Seconds{30}};
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    try {
      auto ports = fleet.await(requests[i], deadline).get<Ports>();
      survey[hosts[i].name] = std::move(ports);
    } catch (const Error&) {
      // report_silent_hosts() tells of it.
    }
  }
  return survey;
}

// What was measured on a lost host says nothing of its adapters.
void report_silent_hosts(fleet::Fleet& fleet, const Hosts& hosts, const Survey& last,
                         stage::Examination& found) {
  for (const Host& host : hosts) {
    if (last.contains(host.name)) continue;
    std::erase_if(found.findings, [&](const stage::Finding& finding) {
      return finding.host == host.name && finding.yardstick != stage::Yardstick::health;
    });
    const std::optional<Error> loss = fleet.loss(host.name);
    const std::string why = loss ? loss->what() : "it did not list its ports";
    found.unchecked.push_back({fabric_name, {host.name}, why, true});
  }
}

}  // namespace shakedown::fabric

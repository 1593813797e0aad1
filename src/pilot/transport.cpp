
#include <fmt/format.h>

#include <algorithm>

#include "core/json.h"
#include "core/text.h"
#include "formats/nccl/nccl_line.h"
#include "job/job.h"
#include "os/progress.h"
#include "pilot/stage.h"
#include "stages/net/measure.h"

namespace shakedown::pilot {
namespace {

const std::string tcp_between_zones =
    "allow TCP on all ports between the zones' subnets, in both directions, in the security "
    "group or firewall";

std::string settings_across_zones(const Placement& side) {
  return fmt::format(
      "EFA does not cross zones: add env = {{ NCCL_NET = \"Socket\" }} under [{}], with "
      "NCCL_SOCKET_IFNAME if the hosts have several interfaces, and start a new pilot",
      side.name);
}

bool used_efa(const TransportProof& proof) {
  return std::ranges::count(proof.hosts, transport::efa, &HostTransport::transport) > 0;
}

Placement one_host_a_zone(Placement side) {
  Hosts firsts;
  for (const std::string& zone : zones_of(side.hosts)) {
    firsts.push_back(*std::ranges::find(side.hosts, std::optional(zone), &Host::zone));
    firsts.back().slots = 1;
  }
  side.hosts = firsts;
  return side;
}

void require_try_command_to_pass(const Recipe& recipe, const std::string& command,
                                 fleet::Fleet& fleet, const Placement& few) {
  const job::JobSpec& own = recipe.job.spec;
  const job::JobSpec job{.work = command,
                         .per = own.per,
                         .directory = own.directory,
                         .scratch = own.scratch,
                         .step_clock = false,
                         .transport = own.transport};
  job::Job trial{fleet, job, {.placement = few, .repetition = 0, .keep = [](const auto&) {}}};
  std::map<std::string, std::string> last_lines;
  std::string failure;
  const job::Job::Handlers handlers{
      [&](const std::string& host, const fleet::OutputLine& line, const job::StepNews&) {
        if (!formats::find_nccl_line(line.text)) last_lines[host] = line.text;
      },
      [&](const std::string& host, const fleet::ProcessEnd& end) {
        if (end.status.code == 0) return;
        failure = fmt::format("on {} {} after {}", host, os::describe(end.status),
                              in_quotes(last_lines[host]));
      },
      [&](const auto&, const fleet::HostLost& lost) { failure = "lost a host: " + lost.cause; },
      [&] { return trial.has_ended() || !failure.empty(); }};
  if (!trial.listen(os::Deadline{recipe.transport.try_limit}, handlers)) {
    failure = "did not end within " + format_duration(recipe.transport.try_limit);
  }
  const TransportProof proof = trial.transport().proof();
  if (job.transport.stops && !proof.faults.empty())
    throw could_not_run(proof.finding, proof.faults.front().next_step);
  if (failure.empty()) return;
  throw could_not_run("transport.try_command " + failure,
                      used_efa(proof)
                          ? settings_across_zones(few)
                          : "check the command and NCCL_SOCKET_IFNAME, and " + tcp_between_zones);
}

// Returns what was shown, and throws where the zones cannot connect.
std::string try_one_host_a_zone(const Setup& setup, fleet::Fleet& fleet, const Placement& few,
                                bool net_was_measured) {
  const Recipe& recipe = setup.recipe;
  try {
    const net::NetOptions brief{
        .throughput = false, .loaded = false, .loss = false, .duration = Seconds{0.01}};
    if (!net_was_measured) net::measure_net(fleet, few.hosts, brief);
  } catch (const Error& error) {
    throw could_not_run(error.what(), tcp_between_zones + "; " + error.next_step);
  }
  if (const auto& command = recipe.transport.try_command) {
    require_try_command_to_pass(recipe, *command, fleet, few);
    return "TCP connects between the zones, and the try's command succeeded";
  }
  const auto would_use_efa = [&](const Host& host) {
    const Json devices = fleet.call(host.name, "fabric_devices", Json::object());
    return devices.value("efa", false) && devices.value("gpus", false);
  };
  if (!job::job_declares_tcp(recipe.job.spec, few) &&
      std::ranges::all_of(few.hosts, would_use_efa)) {
    throw could_not_run("NCCL would choose the EFA devices of " + list_briefly(names_of(few.hosts)),
                        settings_across_zones(few));
  }
  return "TCP connects between the zones; NCCL itself was not tried";
}

Gate transport_gate_of(const std::string& cause, const std::string& next_step) {
  return {"transport", cause, next_step + "; with the recipe unchanged, go on with --resume"};
}

}  // namespace

std::optional<Gate> try_zones(const Setup& setup, fleet::Fleet& fleet, RunDirectory& directory) {
  const Recipe& recipe = setup.recipe;
  if (!recipe.transport.zone_try || !std::holds_alternative<std::string>(recipe.job.spec.work))
    return std::nullopt;
  const Evidence& evidence = directory.evidence();
  for (const Placement& side : setup.placements.sides()) {
    const Placement few = one_host_a_zone(side);
    const auto has_passed = [&](const ZoneTry& old) {
      return old.placement == side.name && old.state == "pass";
    };
    if (few.hosts.size() < 2 || std::ranges::any_of(evidence.zone_tries, has_passed)) continue;
    os::progress::note("job: first, a short try between the zones of the " + side.name);
    try {
      directory.add(ZoneTry{side.name, names_of(few.hosts), "pass",
                            try_one_host_a_zone(setup, fleet, few, evidence.net.has_value())});
    } catch (const Error& error) {
      if (auto gate = gate_for_lost_hosts("job", setup, fleet)) return gate;
      const std::string cause = error.what();
      directory.add(ZoneTry{side.name, names_of(few.hosts), "fail", cause});
      return transport_gate_of(
          fmt::format("the {} cannot connect across its zones: {}", side.name, cause),
          error.next_step);
    }
  }
  return std::nullopt;
}

std::optional<Gate> transport_gate(const job::JobSpec& job, const Placement& side,
                                   const JobRun& run) {
  if (!job.transport.stops || !run.transport) return std::nullopt;
  const TransportProof& proof = *run.transport;
  if (!proof.faults.empty()) {
    std::vector<std::string> causes;
    for (const TransportFault& fault : proof.faults) causes.push_back(fault.cause);
    return transport_gate_of(fmt::format("in the {}, {}", side.name, join(causes, "; ")),
                             proof.faults.front().next_step);
  }
  if (!used_efa(proof) || zones_of(side.hosts).size() < 2 || !run.log.records.empty())
    return std::nullopt;
  return transport_gate_of(fmt::format("the {} chose EFA across zones {}, and took no step",
                                       side.name, join(zones_of(side.hosts), ", ")),
                           settings_across_zones(side));
}

}  // namespace shakedown::pilot

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "accept/order.h"
#include "core/calendar.h"
#include "core/json.h"
#include "core/text.h"
#include "fleet/all_hosts.h"
#include "os/progress.h"
#include "stages/preflight/files.h"
#include "stages/preflight/health/checks.h"
#include "stages/preflight/health/judge.h"
#include "stages/preflight/measure.h"
#include "stages/preflight/stage.h"

namespace shakedown::acceptance {
namespace {

using stage::Finding;

const std::string type_check = "instance-type";

// One look at all the hosts. Its vectors are in their order.
struct Look {
  std::vector<HostOutput> output;
  PreflightResult result;
};

// Why the host is not what was ordered.
std::optional<std::string> wrong_type(const Order& order, const HostOutput& output) {
  const TypeEntry* ordered = order.types.find_type(order.agreement.instance_type.value_or(""));
  if (ordered == nullptr) return std::nullopt;
  const preflight::HostReadings host = preflight::read_host_output(output);
  if (host.type && !ordered->is_users && host.type->name != ordered->name) {
    return fmt::format("is a {}, where a {} was ordered", host.type->name, ordered->name);
  }
  const std::optional<std::string>& gpu = order.agreement.terms.expected.gpu;
  if (!gpu || host.gpu_model.empty() || model_is(host.gpu_model, *gpu)) return std::nullopt;
  return fmt::format("has the {}, where a {} has the {}", host.gpu_model, ordered->name, *gpu);
}

Look look_at_hosts(const Order& order, fleet::Fleet& fleet, const Hosts& hosts) {
  const pilot::Setup& setup = order.setup;
  auto options = setup.options.or_default<PreflightOptions>();
  options.env = stage::with_job_python({}, setup.job.spec);
  options.is_acceptance = true;
  options.before_other_stages = true;
  Look look{preflight::collect_preflight(fleet, hosts, options)};
  look.result = preflight::judge_hosts(look.output, options);
  for (std::size_t i = 0; i < look.output.size(); ++i) {
    if (const auto why = wrong_type(order, look.output[i])) {
      HostHealth& host = look.result.hosts[i];
      host.checks.push_back({type_check, HealthState::fail, *why, "ask for what was ordered"});
      host.state = HealthState::fail;
    }
  }
  return look;
}

std::string command_behind(const std::string& name, const HostOutput& host,
                           const PreflightOptions& options) {
  if (name == type_check) return "cat /sys/class/dmi/id/product_name; nvidia-smi -L";
  if (!host.notes || !host.notes->survey) return shell_line({"ssh", host.host.name, "true"});
  const auto check = std::ranges::find(preflight::all_checks(), name, &preflight::Check::name);
  if (check == preflight::all_checks().end()) return "";
  std::vector<std::string> lines;
  for (const auto& source : check->needs.empty() ? check->consults : check->needs) {
    const std::vector<std::string> argv = source.invocation(options, *host.notes->survey).argv;
    if (!argv.empty()) lines.push_back(shell_line(argv));
  }
  return join(lines, "\n");
}

// The one GPU that the text names, by its index or its address.
std::string gpu_named_in(const std::string& text, const HostOutput& output) {
  std::set<std::string> named;
  const preflight::HostReadings host = preflight::read_host_output(output);
  for (const SmiGpu* gpu : host.gpu_sightings()) {
    if (RE2::PartialMatch(text, RE2::QuoteMeta(gpu->name()) + R"(\b)") ||
        (!gpu->pci_address.empty() && contains(text, gpu->pci_address))) {
      named.insert(gpu->name());
    }
  }
  return named.size() == 1 ? *named.begin() : "";
}

// What failed at either look. It is confirmed if it failed at both.
void add_failed_checks(const Order& order, const fleet::Fleet& fleet,
                       const std::vector<Look>& looks, std::size_t place,
                       std::vector<Finding>& findings) {
  std::map<std::string, Finding> by_check;
  for (const Look& look : looks) {
    const HostOutput& output = look.output[place];
    for (const CheckResult& check : look.result.hosts[place].checks) {
      if (check.state != HealthState::fail) continue;
      const auto [entry, is_first] = by_check.try_emplace(check.name);
      Finding& finding = entry->second;
      finding.check = check.name;
      finding.host = output.host.name;
      finding.device = gpu_named_in(check.detail, output);
      if (!finding.device.empty()) finding.part = stage::Part::gpu;
      if (check.name == type_check) finding.yardstick = stage::Yardstick::type;
      finding.text = check.detail;
      finding.at_s = look.result.checked_at_s.value_or(0);
      finding.confirmed = !is_first;
      // A mistyped name or a refused login is nothing to hold against the provider.
      if (const auto loss = fleet.why_lost(finding.host);
          loss && loss->is_our_setup && check.name == "reachable") {
        finding.confirmed = false;
        if (loss->cure.empty()) finding.text += "; check its name and your access to it";
      }
      finding.evidence.push_back(format_utc(finding.at_s) + " " + check.detail);
      finding.reproduce =
          command_behind(check.name, output, order.setup.options.or_default<PreflightOptions>());
    }
  }
  for (const auto& [check, finding] : by_check) findings.push_back(finding);
}

// Takes a second look if the one in `looks` found a fault.
std::vector<Finding> confirm_faults(const Order& order, fleet::Fleet& fleet, const Hosts& hosts,
                                    std::vector<Look>& looks) {
  const auto failed = preflight::hosts_in_state(looks.front().result, HealthState::fail);
  if (failed.empty()) return {};
  os::progress::note("preflight: " + list_briefly(failed) + " failed, so it looks again");
  fleet::regain_hosts(fleet, hosts);
  looks.push_back(look_at_hosts(order, fleet, hosts));
  std::vector<Finding> findings;
  for (std::size_t i = 0; i < hosts.size(); ++i)
    add_failed_checks(order, fleet, looks, i, findings);
  return findings;
}

// From files that the firmware and cloud-init leave, so that no metadata service is asked.
std::map<std::string, std::string> read_instance_ids(fleet::Fleet& fleet, const Hosts& hosts) {
  const os::ProcessSpec read{{"/bin/sh", "-c",
                              "grep -hx 'i-[0-9a-f]*' /sys/class/dmi/id/board_asset_tag || "
                              "grep -hvxE 'iid-.*|nocloud.*' /var/lib/cloud/data/instance-id"}};
  std::map<std::string, preflight::ToolCall> calls;
  for (const Host& host : hosts) {
    if (fleet.is_lost(host.name)) continue;
    calls.emplace(host.name, preflight::start_tool(fleet, host.name, "instance-id", "grep", read,
                                                   Seconds{20}));
  }
  static const RE2 id_line(R"((?m)^([\w.-]{4,100})$)");
  std::map<std::string, std::string> ids;
  for (const auto& [host, call] : calls) {
    const ToolOutput output = preflight::finish_tool(fleet, call);
    std::string id;
    if (output.exit_code == 0 && RE2::PartialMatch(output.text, id_line, &id)) ids[host] = id;
  }
  return ids;
}

template <typename T>
T commonest_of(const std::map<T, int>& votes) {
  const auto most = std::ranges::max_element(votes, {}, [](const auto& v) { return v.second; });
  return most == votes.end() ? T{} : most->first;
}

// Completes the agreement by what most hosts are, and lists their GPUs.
void identify_hosts(const Order& order, const Look& look, Agreement& agreement,
                    stage::Examination& gate) {
  std::map<std::string, int> types;
  std::map<std::string, int> models;
  std::map<std::optional<int>, int> counts;
  for (const HostOutput& output : look.output) {
    const preflight::HostReadings host = preflight::read_host_output(output);
    if (host.survey && order.types.find_type(host.survey->product)) ++types[host.survey->product];
    if (!host.gpus || agreement.terms.accelerators == 0) continue;
    ++models[host.gpu_model];
    ++counts[host.gpus];
    std::set<std::string> listed = {""};
    for (const SmiGpu* gpu : host.gpu_sightings()) {
      if (!listed.insert(gpu->uuid).second) continue;
      gate.devices.push_back({host.name(), gpu->name(), gpu->model, gpu->uuid, ""});
    }
  }
  // The lab's hosts have the firmware of the machine that it runs on.
  if (!agreement.instance_type && !types.empty() && !order.setup.stand_in) {
    agreement.instance_type = commonest_of(types);
  }
  order.types.complete(agreement, commonest_of(models), commonest_of(counts));
}

// Where nothing that follows could tell anything.
std::optional<Gate> gate_for_all(const Order& order, const Look& look) {
  const auto was_reached = [](const HostOutput& host) { return host.notes && host.notes->survey; };
  if (std::ranges::none_of(look.output, was_reached)) {
    throw could_not_run(
        "no host could be reached: " + preflight::why_host_failed(look.result.hosts.front()),
        "check the hosts' names and the launcher; then go on with --resume");
  }
  const bool has_accelerators = std::ranges::any_of(look.output, [](const HostOutput& output) {
    const preflight::HostReadings host = preflight::read_host_output(output);
    return host.gpus > 0 || host.neuron_devices > 0 ||
           (host.survey &&
            host.survey->nvidia_pci_devices + host.survey->other_pci_accelerators > 0);
  });
  if (has_accelerators || order.agreement.terms.accelerators) return std::nullopt;
  return Gate{gate_stage_name, "no host has a GPU",
              "if they should have some, give their number with --accelerators, or the "
              "--instance-type; if not, give --accelerators 0. Use a new --out"};
}

std::optional<Gate> run_host_gate(const Order& order, fleet::Fleet& fleet,
                                  RunDirectory& directory) {
  const Hosts hosts = order.setup.placements.hosts();
  std::vector<Look> looks = {look_at_hosts(order, fleet, hosts)};
  if (auto gate = gate_for_all(order, looks.front())) return gate;
  stage::Examination gate{.stage = gate_stage_name,
                          .findings = confirm_faults(order, fleet, hosts, looks)};
  Agreement agreement = order.agreement;
  identify_hosts(order, looks.back(), agreement, gate);
  directory.add_host_products(preflight::products_of(looks.back().output));
  if (!order.setup.stand_in) agreement.instance_ids = read_instance_ids(fleet, hosts);
  std::optional<stage::Examination> taken;
  if (order.earlier) taken = take_over(*order.earlier, hosts, agreement, gate);
  preflight::save_raw_output(directory.path(), looks.back().output);
  directory.add(looks.back().result);
  directory.add(agreement);
  if (taken) directory.add(*taken);
  directory.add(gate);
  return std::nullopt;
}

}  // namespace

std::vector<Finding> faults_of_hosts(const Order& order, fleet::Fleet& fleet, const Hosts& hosts) {
  std::vector<Look> looks = {look_at_hosts(order, fleet, hosts)};
  return confirm_faults(order, fleet, hosts, looks);
}

stage::Stage host_gate_stage(const Order& order) {
  stage::Stage stage = preflight::preflight_stage();
  stage.is_finished = [](const auto&, const Evidence& evidence) {
    return has_examination(evidence, gate_stage_name);
  };
  stage.run = [&order](const auto&, fleet::Fleet& fleet, RunDirectory& directory) {
    return run_host_gate(order, fleet, directory);
  };
  stage.watching.traffic = false;
  return stage;
}

}  // namespace shakedown::acceptance

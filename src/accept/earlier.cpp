#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "accept/order.h"
#include "core/calendar.h"
#include "core/json.h"
#include "os/clock.h"
#include "records/run_directory.h"

namespace shakedown::acceptance {
namespace {

using stage::DeviceIdentity;
using stage::Finding;

// So many sound hosts of a zone are measured again beside a new one, as its peers and partners.
constexpr std::size_t peers_for_new_hosts = 3;

std::vector<BadDevice> bad_devices_of(const JudgedCluster& earlier) {
  std::vector<BadDevice> bad = earlier.agreement.bad_devices;
  for (const Finding& finding : earlier.findings) {
    const JudgedHost* host = earlier.find(finding.host);
    if (!finding.confirmed || host == nullptr) continue;
    for (const DeviceIdentity& device : host->devices) {
      const auto is_known = [&](const BadDevice& old) { return old.identity.uuid == device.uuid; };
      if (device.device != finding.device || device.uuid.empty()) continue;
      if (std::ranges::none_of(bad, is_known)) bad.push_back({device, finding});
    }
  }
  return bad;
}

void notice_returned(const BadDevice& bad, const DeviceIdentity& now, stage::Examination& gate) {
  const std::string before = fmt::format("{} on {} ({})", culprit_of(bad.finding),
                                         format_utc(bad.finding.at_s), bad.finding.text);
  if (now.host == bad.identity.host) {
    gate.warnings.push_back(
        fmt::format("{} was not replaced, though it failed as {}", now.uuid, before));
    return;
  }
  Finding finding = bad.finding;
  finding.check = "returned";
  finding.host = now.host;
  finding.device = now.device;
  finding.text = "is the very device that failed as " + before;
  finding.at_s = os::wall_clock_s();
  finding.evidence.insert(finding.evidence.begin(),
                          fmt::format("{} is now {} of {}, and was {} of {}", now.uuid, now.device,
                                      now.host, bad.identity.device, bad.identity.host));
  finding.reproduce = "nvidia-smi -L";
  gate.findings.push_back(finding);
}

// A fault of a whole host condemns no device, but its GPUs tell that it is back.
void notice_renamed_hosts(const JudgedCluster& earlier, stage::Examination& gate) {
  std::set<std::string> said;
  for (const JudgedHost& host : earlier.hosts) {
    if (host.state != HealthState::fail) continue;
    for (const DeviceIdentity& device : host.devices) {
      const auto now = std::ranges::find(gate.devices, device.uuid, &DeviceIdentity::uuid);
      if (device.uuid.empty() || now == gate.devices.end() || now->host == host.name) continue;
      said.insert(now->host + " has GPUs of " + host.name + ", which failed before");
    }
  }
  gate.warnings.insert(gate.warnings.end(), said.begin(), said.end());
}

bool was_held_to_as_much(const Agreement& before, const Agreement& now) {
  Json then = before.terms;
  then["level"] = now.terms.level;
  return then == Json(now.terms) && before.terms.level >= now.terms.level &&
         before.soak >= now.soak;
}

bool is_same_machine(const JudgedHost& before, const Agreement& agreement,
                     const stage::Examination& gate) {
  const auto id = agreement.instance_ids.find(before.name);
  const bool has_id = id != agreement.instance_ids.end();
  if (before.instance_id != (has_id ? std::optional(id->second) : std::nullopt)) return false;
  return std::ranges::all_of(gate.devices, [&](const DeviceIdentity& device) {
    return device.host != before.name ||
           std::ranges::count(before.devices, device.uuid, &DeviceIdentity::uuid) > 0;
  });
}

std::vector<std::string> hosts_to_spare(const JudgedCluster& earlier, const Hosts& hosts,
                                        const Agreement& agreement,
                                        const stage::Examination& gate) {
  Hosts passed;
  std::map<std::optional<std::string>, std::size_t> peers_wanted;
  for (const Host& host : hosts) {
    const JudgedHost* before = earlier.find(host.name);
    if (before != nullptr && before->is_good() && is_same_machine(*before, agreement, gate)) {
      if (std::ranges::count(gate.findings, host.name, &Finding::host) == 0) passed.push_back(host);
    } else {
      peers_wanted[host.zone] = peers_for_new_hosts;
    }
  }
  // What no one host was blamed for shows only when all are measured. And with nothing new to
  // measure, the user wants a fresh look.
  const bool needs_all = std::ranges::any_of(
      earlier.findings, [](const Finding& finding) { return finding.host.empty(); });
  if (needs_all || passed.size() == hosts.size()) return {};
  std::size_t measured = hosts.size() - passed.size();
  std::vector<std::string> spared;
  for (const Host& host : passed) {
    if (std::size_t& wanted = peers_wanted[host.zone]; wanted > 0) {
      --wanted;
      ++measured;
    } else {
      spared.push_back(host.name);
    }
  }
  // A new host that is alone in its zone needs a partner from another.
  if (measured == 1 && !spared.empty()) spared.erase(spared.begin());
  return spared;
}

}  // namespace

JudgedCluster read_earlier(const std::string& folder) {
  if (is_run_directory(folder)) {
    const Evidence evidence = read_run_directory(folder);
    if (agreement_in(evidence)) return judge_cluster(evidence);
  }
  throw bad_input({folder}, "this holds no acceptance",
                  "give --after the --out of an earlier `shakedown accept`");
}

stage::Examination take_over(const JudgedCluster& earlier, const Hosts& hosts, Agreement& agreement,
                             stage::Examination& gate) {
  agreement.bad_devices = bad_devices_of(earlier);
  for (const BadDevice& bad : agreement.bad_devices) {
    const auto now = std::ranges::find(gate.devices, bad.identity.uuid, &DeviceIdentity::uuid);
    if (now != gate.devices.end()) notice_returned(bad, *now, gate);
  }
  notice_renamed_hosts(earlier, gate);
  stage::Examination taken{.stage = earlier_stage_name};
  if (!was_held_to_as_much(earlier.agreement, agreement)) {
    gate.warnings.emplace_back(
        "the earlier acceptance had a lower level or other terms, so all hosts are measured again");
    return taken;
  }
  agreement.carried_over = hosts_to_spare(earlier, hosts, agreement, gate);
  for (const std::string& name : agreement.carried_over) {
    const JudgedHost& host = *earlier.find(name);
    taken.figures.insert(taken.figures.end(), host.figures.begin(), host.figures.end());
    taken.devices.insert(taken.devices.end(), host.devices.begin(), host.devices.end());
  }
  return taken;
}

}  // namespace shakedown::acceptance

#include <fmt/format.h>

#include <algorithm>

#include "core/hardware.h"
#include "core/text.h"
#include "formats/nccl/transport.h"
#include "stages/preflight/health/checks.h"
#include "stages/preflight/health/judge.h"

namespace shakedown::preflight {
namespace {

// FI_PROVIDER is a list of providers to use, or after ^ of those to leave out.
bool provider_filter_admits(const std::string& filter, const std::string& provider) {
  const bool excludes = filter.starts_with('^');
  const std::string names = to_lower(replace_all(filter.substr(excludes ? 1 : 0), ";", ","));
  return (std::ranges::count(split(names, ','), provider) > 0) != excludes;
}

std::string describe_failed_pingpong(const ToolOutput& run) {
  const std::string with = run.partner ? " with " + *run.partner : "";
  if (run.hung_after) {
    return fmt::format("hung{} for {}", with, format_duration(*run.hung_after));
  }
  return fmt::format("failed{}: {}", with, in_quotes(trim(split(trim(run.text), '\n').back())));
}

// Earlier releases retested a host below half of its peers, and saved the trials unjudged.
HostSpeed speed_from_trials(const BandwidthTrial& trial, const Host& host) {
  constexpr double slow_share = 0.5;
  constexpr double least_distance_us = 200;
  if (trial.bits_per_s > 0 && trial.bits_per_s >= slow_share * trial.median_bits_per_s) {
    return {host.name, host_speed::sound, trial.bits_per_s, trial.median_bits_per_s};
  }
  if (trial.retests.empty() || trial.controls.empty()) {
    return {.why = "it could not be measured against two sound hosts"};
  }
  const double own = std::ranges::max(trial.retests, {}, &PairTrial::bits_per_s).bits_per_s;
  const double theirs = std::ranges::min(trial.controls, {}, &PairTrial::bits_per_s).bits_per_s;
  HostSpeed speed{host.name, host_speed::sound, own, theirs};
  if (own >= slow_share * theirs) return speed;
  const double own_us = std::ranges::min(trial.retests, {}, &PairTrial::rtt_us).rtt_us;
  const double their_us = std::ranges::min(trial.controls, {}, &PairTrial::rtt_us).rtt_us;
  const bool is_far = !host.zone && own > 0 && own_us > 2 * their_us + least_distance_us;
  speed.state = is_far ? host_speed::far : host_speed::slow;
  for (const PairTrial& retest : trial.retests) speed.partners.push_back(retest.to);
  return speed;
}

WantedDevices efa_devices_wanted(const HealthCase& subject) {
  if (const auto stated = subject.options.efa_devices)
    return {*stated, "the expected count is", true};
  const std::optional<InstanceType>& type = subject.host.type;
  if (!type) return {subject.peers.efa_devices.value_or(0), "other hosts have"};
  if (type->fabric != "efa" || formats::declares_tcp(subject.options.env)) return {};
  // A job that is given a part of a host is given that part of its devices.
  const int part = std::min(accelerators_wanted(subject).count, type->accelerators);
  return {type->fabric_devices * part / type->accelerators,
          (part < type->accelerators ? "its part of a " : "a ") + type->name + " has"};
}

}  // namespace

CheckResult check_efa(const HealthCase& subject) {
  const HostReadings& host = subject.host;
  const WantedDevices wanted = efa_devices_wanted(subject);
  // The survey has counted the kernel's devices, whatever fi_info said.
  if (!host.efa_devices && (!host.survey || wanted.count == 0)) {
    return check_not_made(why_tool_told_nothing(host, host_tool::fi_info));
  }
  const int count = host.efa_devices.value_or(0);
  if (count == 0 && host.survey && host.survey->efa_devices > 0 &&
      subject.options.efa_devices != 0) {
    return check_failed("the kernel has EFA devices, but libfabric finds none",
                        "give the job /dev/infiniband, and a libfabric with the efa provider");
  }
  if (auto wrong = wrong_device_count(count, "EFA device", wanted)) return *wrong;
  if (count == 0) return check_not_made("libfabric finds no EFA device");
  return check_passed(counted(static_cast<std::size_t>(count), "EFA device"));
}

CheckResult check_fi_provider(const HealthCase& subject) {
  const HostReadings& host = subject.host;
  if (!host.survey) return check_not_made("the host's environment was not saved");
  if (!host.survey->fi_provider) return check_passed("FI_PROVIDER is not set");
  const std::string& filter = *host.survey->fi_provider;
  const std::string setting = "FI_PROVIDER=" + filter;
  std::string fault;
  if (host.efa_devices > 0 && !provider_filter_admits(filter, "efa")) {
    fault = setting + " turns off this host's EFA";
  } else if (!host.providers) {
    return check_not_made(setting + ", and " + why_tool_told_nothing(host, host_tool::fi_info));
  } else if (std::ranges::none_of(*host.providers, [&](const std::string& provider) {
               return provider_filter_admits(filter, provider);
             })) {
    fault = setting + " leaves libfabric no provider";
  }
  if (fault.empty()) return check_passed(setting);
  if (host.survey->fi_provider_is_declared) {
    return check_warned("the recipe's " + fault, "remove it from the recipe, unless it is meant");
  }
  return check_failed(fault, "unset FI_PROVIDER");
}

CheckResult check_pingpong(const HealthCase& subject) {
  std::vector<std::string> failures;
  std::vector<std::string> unexplained;
  std::optional<std::string> success;
  bool partner_is_sound = false;
  bool has_partner = false;
  for (const ToolOutput* run : subject.host.runs_of(host_tool::fi_pingpong)) {
    if (run->missing) continue;
    has_partner |= run->partner.has_value();
    if (const auto transfer_us = pingpong_transfer_us(*run)) {
      success = format_duration(Seconds{*transfer_us * 1e-6}) + " a transfer" +
                (run->partner ? " with " + *run->partner : "") +
                (run->provider ? " over " + *run->provider : "");
      continue;
    }
    failures.push_back(describe_failed_pingpong(*run));
    if (run->partner && subject.peers.cut_off.contains(*run->partner)) continue;
    partner_is_sound = true;
    unexplained.push_back(failures.back());
  }
  const std::string next_step =
      "let the hosts' firewall or security group pass all traffic between them";
  if (success && unexplained.empty()) return check_passed(*success);
  if (success) return check_warned(*success + ", but " + list_briefly(unexplained, 2), next_step);
  if (failures.empty()) {
    return check_not_made(why_tool_told_nothing(subject.host, host_tool::fi_pingpong));
  }
  return check_failed("fi_pingpong " + list_briefly(failures, 2) +
                          (has_partner && !partner_is_sound ? "; either end may be at fault" : ""),
                      next_step);
}

CheckResult check_collective(const HealthCase& subject) {
  const std::optional<HostNotes>& notes = subject.host.output->notes;
  if (!notes || !notes->collective) return check_not_made("it was not run");
  const CollectiveTrial& trial = *notes->collective;
  const std::string what =
      "an MPI all-reduce over " + counted(static_cast<std::size_t>(trial.hosts), "host");
  if (trial.wrong > 0) {
    return check_failed(what + " gave wrong results; any of them may be at fault",
                        "run preflight on each half of the hosts");
  }
  if (!trial.failure) return check_passed(what + " gave the right result");
  // The fault may be MPI's alone, which the job need not use.
  const bool is_required = std::ranges::count(subject.options.required, "collective") > 0;
  return (is_required ? check_failed : check_warned)(what + " failed: " + *trial.failure,
                                                     "look closer with `shakedown collectives`");
}

CheckResult check_bandwidth(const HealthCase& subject) {
  constexpr double least_passing_share = 0.8;
  const HostOutput& output = *subject.host.output;
  const HostNotes notes = output.notes.value_or(HostNotes{});
  const HostSpeed speed = notes.bandwidth
                              ? speed_from_trials(*notes.bandwidth, output.host)
                              : notes.speed.value_or(HostSpeed{.why = "it was not run"});
  if (speed.state == host_speed::undecided) return check_not_made(speed.why.value_or(""));
  const double own = speed.bits_per_s.value_or(0);
  const double theirs = speed.peers_bits_per_s.value_or(0);
  const std::string found = fmt::format("{} over TCP, where its peers reach {}",
                                        format_bandwidth({own}), format_bandwidth({theirs}));
  if (speed.state == host_speed::sound) return check_passed(found);
  if (speed.state == host_speed::far) {
    return check_warned(found + "; its round trips are longer too, as from another zone",
                        "give each host its zone= in the hosts file");
  }
  if (speed.state == host_speed::behind_uplink) {
    return check_warned(found + "; it is fast with its neighbours, so their uplink is slow",
                        "give each host its zone=, or ask the provider about that uplink");
  }
  return (own < least_passing_share * theirs ? check_failed : check_warned)(
      found + "; confirmed with " + list_briefly(speed.partners, 3),
      "look at its network card and cable, or replace the host");
}

}  // namespace shakedown::preflight

// A host's devices other than GPUs, and whether libfabric may use them.

#include <algorithm>

#include "core/hardware.h"
#include "core/text.h"
#include "formats/nccl/transport.h"
#include "stages/preflight/health/checks.h"

namespace shakedown::preflight {
namespace {

CheckResult check_neuron(const HealthCase& subject) {
  const HostReadings& host = subject.host;
  const auto runs = host.runs_of(host_tool::neuron_ls);
  const bool ran = !runs.empty() && !runs.front()->missing;
  const bool is_trainium = host.type && host.type->accelerator.starts_with("Trainium");
  if (!host.neuron_devices) {
    std::string why = why_tool_told_nothing(host, host_tool::neuron_ls);
    if (!ran || !(is_trainium || subject.peers.neuron_devices)) return check_not_made(why);
    return check_failed("no Neuron device: " + why, "load the Neuron driver, or replace the host");
  }
  const std::string noun = "Neuron device";
  return wrong_device_count(*host.neuron_devices, noun, accelerators_wanted(subject))
      .value_or(check_passed(counted(static_cast<std::size_t>(*host.neuron_devices), noun)));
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

// FI_PROVIDER is a list of providers to use, or after ^ of those to leave out.
bool provider_filter_admits(const std::string& filter, const std::string& provider) {
  const bool excludes = filter.starts_with('^');
  const std::string names = to_lower(replace_all(filter.substr(excludes ? 1 : 0), ";", ","));
  return (std::ranges::count(split(names, ','), provider) > 0) != excludes;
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

}  // namespace

Checks device_checks() {
  const Source providers = tool_source({host_tool::fi_info});
  return {{"neuron", check_neuron, {neuron_list()}},
          {"efa", check_efa, {providers}},
          {.name = "fi-provider", .judge = check_fi_provider, .consults = {providers}}};
}

}  // namespace shakedown::preflight

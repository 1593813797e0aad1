// Whether a host has the devices that it should, and whether libfabric may use them.

#include <fmt/format.h>

#include <algorithm>

#include "core/hardware.h"
#include "core/text.h"
#include "formats/nccl/transport.h"
#include "stages/preflight/health/checks.h"

namespace shakedown::preflight {
namespace {

// How many devices a host should have, and who says so: "other hosts have".
struct WantedDevices {
  int count = 0;
  std::string says;
  // More are a fault too.
  bool is_exact = false;
};

std::optional<CheckResult> wrong_device_count(int count, const std::string& noun,
                                              const WantedDevices& wanted) {
  if (count == wanted.count || (count > wanted.count && !wanted.is_exact)) return std::nullopt;
  return check_failed(
      fmt::format("{}, where {} {}", counted(static_cast<std::size_t>(count), noun), wanted.says,
                  wanted.count),
      "check that the job is given every device; then reboot the host, or replace it" +
          std::string(wanted.is_exact ? "" : "; if it should have no more, state the count"));
}

// By the options, or else by the host's slots, type and peers.
WantedDevices accelerators_wanted(const HealthCase& subject) {
  const HostReadings& host = subject.host;
  if (const auto stated = subject.options.accelerators) {
    return {*stated, "the expected count is", true};
  }
  // A Neuron device has several cores, each of which takes a slot.
  const bool has_neuron =
      host.neuron_devices || (host.type && host.type->accelerator.starts_with("Trainium"));
  const bool slots_count =
      host.slots() > 1 && !has_neuron && (host.gpus || subject.options.is_acceptance);
  WantedDevices wanted{slots_count ? host.slots() : 0, "its slots call for"};
  // A job may be given a part of a host.
  if (host.gpus == host.slots() && (slots_count || host.type)) return {host.slots(), wanted.says};
  const Peers& peers = subject.peers;
  const std::optional<int> usual = has_neuron || !peers.gpus ? peers.neuron_devices : peers.gpus;
  const WantedDevices other =
      host.type ? WantedDevices{host.type->accelerators, "a " + host.type->name + " has"}
                : WantedDevices{usual.value_or(0), "other hosts have"};
  return other.count > wanted.count ? other : wanted;
}

// Images often carry nvidia-smi onto hosts that have no GPU.
bool should_have_gpus(const HealthCase& subject) {
  const HostReadings& host = subject.host;
  if (subject.options.accelerators == 0 || host.neuron_devices) return false;
  if (!host.survey || host.survey->nvidia_pci_devices > 0) return true;
  return host.survey->other_pci_accelerators == 0 &&
         (subject.peers.gpus || subject.options.accelerators || host.type);
}

std::optional<CheckResult> gpu_driver_fault(const HealthCase& subject) {
  const HostReadings& host = subject.host;
  std::set<std::string> faults;
  for (const SmiReport& report : host.smi) {
    faults.insert(report.lost_gpus.begin(), report.lost_gpus.end());
    if (!host.gpus && should_have_gpus(subject)) {
      faults.insert(report.errors.begin(), report.errors.end());
    }
    for (const SmiGpu& gpu : report.gpus) {
      if (gpu.err_fields > 0) faults.insert(gpu.name() + " shows ERR!");
      if (gpu.needs_reset == true) faults.insert(gpu.name() + " needs a reset");
    }
  }
  if (faults.empty() && !host.gpus && should_have_gpus(subject) && host.smi_failed()) {
    faults.insert(why_tool_told_nothing(host, host_tool::nvidia_smi));
  }
  if (faults.empty()) return std::nullopt;
  return check_failed(list_faults(faults), "reboot the host; if the fault stays, replace it");
}

// No tool of ours counted any, so only the PCI bus can tell.
CheckResult judge_unlisted_accelerators(const HealthCase& subject, const WantedDevices& wanted) {
  const HostReadings& host = subject.host;
  const std::string why = why_tool_told_nothing(host, host_tool::nvidia_smi);
  if (!host.survey || wanted.count == 0) return check_not_made(why);
  const int others = host.survey->other_pci_accelerators;
  const int on_bus = host.survey->nvidia_pci_devices + others;
  if (on_bus == 0) {
    return check_failed(fmt::format("no accelerator, where {} {}", wanted.says, wanted.count),
                        "replace the host; for hosts that should have none, give --accelerators 0, "
                        "or accelerators = 0 under [preflight] in a recipe");
  }
  // A container's bus also shows the devices that it was not given.
  if (auto wrong = wrong_device_count(on_bus, "accelerator", {wanted.count, wanted.says}))
    return *wrong;
  if (others < on_bus) return check_not_made(why);
  return check_warned(counted(static_cast<std::size_t>(others), "accelerator") +
                          " on the PCI bus, whose health no tool here can read",
                      "add their maker's own test with --check");
}

std::optional<CheckResult> wrong_gpu_model(const HealthCase& subject) {
  const HostReadings& host = subject.host;
  const std::string& model = host.gpu_model;
  if (model.empty() || model.ends_with("...")) return std::nullopt;
  const std::string next_step = "replace the host, or leave it out";
  for (const SmiGpu* gpu : host.gpu_sightings()) {
    if (gpu->model.empty() || gpu->model.ends_with("...") || gpu->model == model) continue;
    return check_failed(fmt::format("its GPUs differ: {} and {}", model, gpu->model), next_step);
  }
  if (host.type && !contains(model, split_words(host.type->accelerator).front())) {
    return check_failed(
        fmt::format("{}, where a {} has {}", model, host.type->name, host.type->accelerator),
        next_step);
  }
  const bool is_apart = std::ranges::count(subject.options.hosts_apart, host.name()) > 0;
  const std::string odd = describe_odd_value("the GPU", model, subject.peers.models.at(is_apart));
  return odd.empty() ? std::nullopt : std::optional(check_failed(odd, next_step));
}

// Why the host may be short of GPUs, though it has all that were asked for.
std::optional<std::string> doubt_about_count(const HostReadings& host, int count) {
  if (host.type && count < host.type->accelerators) {
    return fmt::format("a {} has {}", host.type->name, host.type->accelerators);
  }
  if (count == host.slots()) return std::nullopt;
  if (host.gpus && host.survey && count < host.survey->nvidia_pci_devices) {
    return fmt::format("the PCI bus has {}", host.survey->nvidia_pci_devices);
  }
  if (count > 4 && count < 8 && !is_gpu_card(host.gpu_model)) return "such boards have 8";
  return std::nullopt;
}

CheckResult check_accelerators(const HealthCase& subject) {
  const HostReadings& host = subject.host;
  if (auto fault = gpu_driver_fault(subject)) return *fault;
  const WantedDevices wanted = accelerators_wanted(subject);
  const std::optional<int> count = host.gpus ? host.gpus : host.neuron_devices;
  if (!count && subject.options.accelerators == 0) return check_passed("none, as expected");
  if (!count) return judge_unlisted_accelerators(subject, wanted);
  const std::string noun = host.gpus ? "GPU" : "Neuron device";
  if (auto wrong = wrong_device_count(*count, noun, wanted)) return *wrong;
  if (*count == 0) return check_not_made("nvidia-smi lists no GPU");
  if (auto wrong = wrong_gpu_model(subject)) return *wrong;

  const std::string found = counted(static_cast<std::size_t>(*count), noun) +
                            (host.gpu_model.empty() ? "" : ", " + host.gpu_model);
  if (host.gpus && std::ranges::none_of(host.smi, &SmiReport::complete)) {
    return check_not_made(found + ", but the output of nvidia-smi is cut off");
  }
  if (const auto doubt = doubt_about_count(host, *count); doubt && !wanted.is_exact) {
    return check_warned(found + "; " + *doubt,
                        "if the job is meant to see no more, state the expected count");
  }
  for (const SmiReport& report : host.smi) {
    for (const std::string& error : report.errors) {
      if (contains(error, "infoROM")) return check_warned(error, "ask for another host");
    }
  }
  std::set<std::string> slowed;
  for (const SmiGpu* gpu : host.gpu_sightings()) {
    if (gpu->slowed_down == true) slowed.insert(gpu->name());
  }
  if (slowed.empty()) return check_passed(found);
  return check_warned("heat or power holds down the clocks of " + list_faults(slowed),
                      "have its cooling and power checked");
}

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
  if (type && (type->fabric != "efa" || formats::declares_tcp(subject.options.env))) return {};
  if (!type || !type->published) {
    return {subject.peers.efa_devices.value_or(0), "other hosts have"};
  }
  // A job that is given a part of a host is given that part of its devices.
  const int part = std::min(accelerators_wanted(subject).count, type->accelerators);
  return {type->published->devices * part / type->accelerators,
          (part < type->accelerators ? "its part of a " : "a ") + type->name + " has"};
}

CheckResult check_efa(const HealthCase& subject) {
  const HostReadings& host = subject.host;
  const WantedDevices wanted = efa_devices_wanted(subject);
  // The survey has counted the kernel's devices, whatever fi_info said.
  if (!host.efa_devices && (!host.survey || wanted.count == 0))
    return not_told_by(host, host_tool::fi_info);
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

bool should_have_accelerators(const HealthCase& subject) {
  if (subject.options.accelerators == 0) return false;
  const HostReadings& host = subject.host;
  return accelerators_wanted(subject).count > 0 || !host.gpu_sightings().empty() ||
         (host.survey && host.survey->nvidia_pci_devices > 0);
}

Checks inventory_checks() {
  return {{.name = "accelerators",
           .judge = check_accelerators,
           .needs = {gpu_query()},
           .consults = {neuron_list()}}};
}

Checks device_checks() {
  const Source providers = tool_source({host_tool::fi_info});
  return {{"neuron", check_neuron, {neuron_list()}},
          {"efa", check_efa, {providers}},
          {.name = "fi-provider", .judge = check_fi_provider, .consults = {providers}}};
}

}  // namespace shakedown::preflight

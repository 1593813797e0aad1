// Whether a host has the accelerators that it should.

#include <fmt/format.h>

#include <algorithm>

#include "core/hardware.h"
#include "core/text.h"
#include "stages/preflight/health/checks.h"

namespace shakedown::preflight {
namespace {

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
  const auto runs = host.runs_of(host_tool::nvidia_smi);
  const auto exited_badly = [](const ToolOutput* run) { return run->exit_code.value_or(0) != 0; };
  if (faults.empty() && !host.gpus && should_have_gpus(subject) &&
      std::ranges::any_of(runs, exited_badly)) {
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

}  // namespace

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

}  // namespace shakedown::preflight

// How a host is set up for its GPUs. None of this is broken hardware, but it costs a job dearly.

#include <fmt/format.h>
#include <re2/re2.h>

#include "core/text.h"
#include "os/files.h"
#include "stages/preflight/health/checks.h"

namespace shakedown::preflight {
namespace {

const std::string iommu_source = "iommu";
const std::string acs_source = "lspci";
const std::string gpudirect_source = "gpudirect";
const std::string fabric_manager_source = "systemctl";
const std::string disk_source = "df";

// The set-up does not tell why a job failed, so a restart does not wait for it.
Source for_acceptance(Source source, int fewest_gpus) {
  source.invocation = [fewest_gpus, always = source.invocation](const PreflightOptions& options,
                                                                const HostSurvey& survey) {
    const bool is_wanted = options.is_acceptance && survey.nvidia_pci_devices >= fewest_gpus;
    return is_wanted ? always(options, survey) : Invocation{};
  };
  return source;
}

Source shell_source(const std::string& program, const std::string& script) {
  return {program, tool_source({"/bin/sh", "-c", script}).invocation};
}

std::string text_of_source(const HostReadings& host, const std::string& source) {
  const std::vector<const ToolOutput*> runs = host.runs_of(source);
  return runs.empty() ? "" : runs.front()->text;
}

std::optional<std::string> why_no_gpu_set_up(const HealthCase& subject) {
  if (!subject.host.survey) return "the host's set-up was not saved";
  if (subject.host.survey->nvidia_pci_devices == 0) return "the host has no NVIDIA GPU";
  return std::nullopt;
}

// Whether any GPU tells, and those for which the flag is set.
std::optional<std::set<std::string>> gpus_with(const HostReadings& host,
                                               std::optional<bool> SmiGpu::*flag) {
  std::optional<std::set<std::string>> names;
  for (const SmiGpu* gpu : host.gpu_sightings()) {
    if ((gpu->*flag).has_value() && !names) names.emplace();
    if (names && gpu->*flag == true) names->insert(gpu->name());
  }
  return names;
}

CheckResult check_ecc_mode(const HealthCase& subject) {
  const HostReadings& host = subject.host;
  const auto off = gpus_with(host, &SmiGpu::ecc_is_off);
  if (!off) return not_told_by(host, host_tool::nvidia_smi);
  if (off->empty()) return check_passed("ECC is on");
  const bool is_sold_so = RE2::PartialMatch(host.gpu_model, "RTX|Quadro|GeForce");
  return (subject.options.is_acceptance && !is_sold_so ? check_failed : check_warned)(
      "ECC is off on " + list_faults(*off) + ", so memory errors go unseen",
      "have `nvidia-smi -e 1` run and the GPUs reset; if you agreed to it, skip the check "
      "`ecc-mode`");
}

CheckResult check_mig(const HealthCase& subject) {
  const auto on = gpus_with(subject.host, &SmiGpu::mig_is_on);
  if (!on) return not_told_by(subject.host, host_tool::nvidia_smi);
  if (on->empty()) return check_passed("MIG is off");
  return (subject.options.is_acceptance ? check_failed : check_warned)(
      "MIG is on for " + list_faults(*on) + ", so a job gets only a part of it, and no NVLink",
      "have `nvidia-smi -mig 0` run; if you agreed to it, skip the check `mig`");
}

CheckResult check_gpu_processes(const HealthCase& subject) {
  std::set<std::string> found;
  bool is_known = false;
  for (const SmiGpu* gpu : subject.host.gpu_sightings()) {
    is_known = is_known || gpu->processes;
    for (const std::string& process : gpu->processes.value_or(std::vector<std::string>{})) {
      found.insert(process + " on " + gpu->name());
    }
  }
  if (!is_known) return not_told_by(subject.host, host_tool::nvidia_smi);
  if (found.empty()) return check_passed("no process that can be seen from here uses a GPU");
  return check_warned("the GPUs are in use: " + list_faults(found),
                      "find out whose these are, and have them ended before you measure");
}

CheckResult check_fabric_manager(const HealthCase& subject) {
  const HostReadings& host = subject.host;
  const std::string text = text_of_source(host, fabric_manager_source);
  const std::string_view state = split(trim(text), '\n').back();
  if (state == "active") return check_passed("nvidia-fabricmanager is running");
  // It may run in a container, and the check `fabric` says how well.
  if (host.has_fabric == true) return check_not_made("the GPUs report on their fabric themselves");
  if (state == "no NVSwitch") return check_not_made("the host has no NVSwitch");
  if (state != "failed" && state != "inactive") return not_told_by(host, fabric_manager_source);
  return (state == "failed" && subject.options.is_acceptance ? check_failed : check_warned)(
      fmt::format("the service nvidia-fabricmanager is {}, and CUDA cannot start on NVSwitches "
                  "without it",
                  state),
      "start it, in the version of the driver");
}

CheckResult check_iommu(const HealthCase& subject) {
  static const RE2 address(R"(/([[:xdigit:]:.]+)/iommu_group/type$)");
  const auto files = files_read(subject.host, iommu_source);
  if (files.empty()) return check_not_made("/sys shows no GPU under NVIDIA's driver");
  if (RE2::PartialMatch(subject.host.gpu_model, R"(\bG[HB]\d00)")) {
    return check_not_made("a Grace processor needs its IOMMU");
  }
  std::set<std::string> translated;
  for (const auto& [path, text] : files) {
    std::string gpu;
    if (RE2::PartialMatch(path, address, &gpu) && text.starts_with("DMA")) translated.insert(gpu);
  }
  if (translated.empty()) return check_passed("no IOMMU translates the GPUs' addresses");
  return check_warned("the IOMMU translates the addresses of " + list_faults(translated) +
                          ", which can slow or hang transfers to other GPUs and adapters",
                      "have the host booted with iommu=pt");
}

CheckResult check_acs(const HealthCase& subject) {
  const std::string text = text_of_source(subject.host, acs_source);
  if (trim(text) == "virtual") return check_not_made("a virtual machine needs ACS");
  if (contains(text, "access denied")) return check_not_made("only root can read it");
  if (!contains(text, "Express")) return not_told_by(subject.host, acs_source);
  std::set<std::string> redirecting;
  std::string_view bridge;
  bool is_of_switch = false;
  for (const std::string_view line : split(text, '\n')) {
    if (!line.empty() && line[0] != '\t' && line[0] != ' ') {
      bridge = line.substr(0, line.find(' '));
      is_of_switch = false;
    }
    is_of_switch = is_of_switch || contains(line, "Downstream Port");
    if (is_of_switch && contains(line, "ACSCtl") &&
        (contains(line, "SrcValid+") || contains(line, "ReqRedir+"))) {
      redirecting.emplace(bridge);
    }
  }
  if (redirecting.empty()) return check_passed("ACS is off on every PCIe switch");
  return check_warned("ACS is on at the PCIe switch ports " + list_faults(redirecting) +
                          ", which sends traffic between GPUs and adapters through the processor",
                      "have ACS turned off in the firmware");
}

CheckResult check_gpudirect(const HealthCase& subject) {
  const HostReadings& host = subject.host;
  if (!host.survey || host.survey->rdma_devices == 0) {
    return check_not_made("the host has no RDMA adapter");
  }
  auto files = files_read(host, gpudirect_source);
  for (const auto& [path, state] : files) {
    if (path.starts_with("/sys/module/") && state == "live") {
      return check_passed(os::Path(path).parent_path().filename().string() + " is loaded");
    }
  }
  const std::string& driver = files["/proc/driver/nvidia/version"];
  const std::string& kernel = files["/proc/sys/kernel/osrelease"];
  if (driver.empty()) return check_not_made("/proc does not show NVIDIA's driver");
  if (contains(driver, "Open Kernel Module") && !natural_less(kernel, "5.12")) {
    return check_passed("the open driver and this kernel offer DMA-BUF");
  }
  if (host.survey->efa_devices > 0) return check_not_made("EFA's driver may bring its own");
  return check_warned(
      "there is neither nvidia_peermem nor DMA-BUF, so RDMA goes through the host's memory",
      "have `modprobe nvidia_peermem` run");
}

// Only the local ones, where df can tell them apart: busybox's has no -l.
constexpr const char* list_disks =
    R"(flags=-Pk; df -l / >/dev/null 2>&1 && flags=-Pkl; )"
    R"(for d in "${TMPDIR:-/tmp}" "$HOME"; do [ ! -w "$d" ] || df $flags "$d"; done)";

CheckResult check_disk(const HealthCase& subject) {
  constexpr std::uint64_t least_free_kib = 2 << 20;
  constexpr int most_full_percent = 90;
  static const RE2 row(R"( (\d+) +(\d+)% +(/.*)$)");
  std::set<std::string> full;
  std::set<std::string> roomy;
  const std::string text = text_of_source(subject.host, disk_source);
  for (const std::string_view line : split(text, '\n')) {
    std::uint64_t free_kib = 0;
    int percent = 0;
    std::string mount;
    if (!RE2::PartialMatch(std::string(line), row, &free_kib, &percent, &mount)) continue;
    (free_kib < least_free_kib && percent >= most_full_percent ? full : roomy)
        .insert(fmt::format("{} has {} free", mount, format_size({free_kib * 1024})));
  }
  if (!full.empty()) return check_warned(list_faults(full), "make room, or ask for a larger disk");
  if (roomy.empty()) return not_told_by(subject.host, disk_source);
  return check_passed(list_faults(roomy));
}

}  // namespace

Checks setup_checks() {
  const auto of_gpu_hosts = [](std::string name, decltype(Check::judge) judge, Source source) {
    return Check{.name = std::move(name),
                 .judge = judge,
                 .consults = {for_acceptance(std::move(source), 1)},
                 .why_not_applicable = why_no_gpu_set_up};
  };
  return {
      {.name = "ecc-mode", .judge = check_ecc_mode, .consults = {gpu_query()}},
      {.name = "mig", .judge = check_mig, .consults = {gpu_query()}},
      {.name = "gpu-processes", .judge = check_gpu_processes, .consults = {gpu_query()}},
      of_gpu_hosts(
          "fabric-manager", check_fabric_manager,
          shell_source(fabric_manager_source,
                       "if ls /proc/driver/nvidia-nvswitch/devices 2>/dev/null | grep -q .; "
                       "then systemctl is-active nvidia-fabricmanager; "
                       "else echo no NVSwitch; fi")),
      of_gpu_hosts("iommu", check_iommu,
                   file_source(iommu_source,
                               "/sys/bus/pci/drivers/nvidia/*/vendor "
                               "/sys/bus/pci/drivers/nvidia/*/iommu_group/type")),
      of_gpu_hosts("acs", check_acs,
                   shell_source(acs_source,
                                "if grep -qw hypervisor /proc/cpuinfo; then echo virtual; else "
                                "lspci -vvv -d ::0604 | grep -E '^[0-9a-f]|Express|ACSCtl|denied'; "
                                "fi")),
      of_gpu_hosts("gpudirect", check_gpudirect,
                   file_source(gpudirect_source,
                               "/sys/module/*nv*peer*mem/initstate /proc/driver/nvidia/version "
                               "/proc/sys/kernel/osrelease")),
      {.name = "disk-space",
       .judge = check_disk,
       .consults = {for_acceptance(shell_source(disk_source, list_disks), 0)}}};
}

}  // namespace shakedown::preflight

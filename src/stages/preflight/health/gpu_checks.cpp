// The health of a host's GPUs, and what its board gives them: their links and their power.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/hardware.h"
#include "core/text.h"
#include "stages/preflight/health/checks.h"

namespace shakedown::preflight {
namespace {

Invocation dcgm_diagnosis(const PreflightOptions& options, const HostSurvey&) {
  constexpr std::array<double, 4> minutes_by_level = {0, 15, 60, 180};
  return {{host_tool::dcgmi, "diag", "-r", std::to_string(options.dcgm_level), "-j"},
          Seconds{60 * minutes_by_level.at(static_cast<std::size_t>(options.dcgm_level - 1))}};
}

CheckResult check_dcgm(const HealthCase& subject) {
  std::set<std::string> failed;
  std::set<std::string> warned;
  std::size_t passed = 0;
  std::size_t skipped = 0;
  std::optional<std::string> unfinished;
  for (const DcgmReport& report : subject.host.dcgm) {
    if (!report.runtime_errors.empty()) {
      unfinished = "dcgmi could not run: " + report.runtime_errors.front();
    } else if (!report.complete && !report.tests.empty()) {
      unfinished = "the output of dcgmi is cut off";
    }
    for (const DcgmTest& test : report.tests) {
      std::string text = test.name;
      if (!test.failed_gpus.empty())
        text += fmt::format(" on GPU {}", fmt::join(test.failed_gpus, "+"));
      if (!test.messages.empty()) text += " (" + test.messages.front() + ")";
      if (test.status == DcgmStatus::fail) (test.failure_is_mild ? warned : failed).insert(text);
      if (test.status == DcgmStatus::warn) warned.insert(text);
      if (test.status == DcgmStatus::pass) ++passed;
      if (test.status == DcgmStatus::skip) ++skipped;
    }
  }
  if (!failed.empty()) {
    return check_failed("failed " + list_faults(failed), "do as DCGM says, or replace the host");
  }
  if (unfinished) return check_not_made(*unfinished);
  if (!warned.empty()) {
    return check_warned("warned of " + list_faults(warned),
                        "run `dcgmi diag -r 2` on the idle host");
  }
  if (passed == 0) return not_told_by(subject.host, host_tool::dcgmi);
  return check_passed(counted(passed, "test") + " passed" +
                      (skipped > 0 ? fmt::format(", {} skipped", skipped) : ""));
}

CheckResult check_ecc(const HealthCase& subject) {
  std::set<std::string> faults;
  int known = 0;
  for (const SmiReport& report : subject.host.smi) {
    int known_here = 0;
    for (const SmiGpu& gpu : report.gpus) {
      if (gpu.uncorrected_ecc) ++known_here;
      for (const std::string& fault : gpu.memory_faults()) faults.insert(gpu.name() + " " + fault);
    }
    known = std::max(known, known_here);
  }
  if (!faults.empty()) {
    return check_failed(list_faults(faults), "reset the GPU; if the fault stays, replace the host");
  }
  if (known == 0) return not_told_by(subject.host, host_tool::nvidia_smi);
  if (known < subject.host.gpus.value_or(known + 1)) {
    return check_not_made("nvidia-smi gives the ECC counts of only " +
                          counted(static_cast<std::size_t>(known), "GPU"));
  }
  return check_passed("no uncorrected error");
}

// Before util-linux 2.37 there is no --since, and the whole log counts.
Invocation recent_kernel_log(const PreflightOptions& options, const HostSurvey&) {
  return {{"/bin/sh", "-c",
           fmt::format("dmesg --since '{:.0f} seconds ago' 2>/dev/null || dmesg",
                       options.xid_window.count())}};
}

CheckResult check_xids(const HealthCase& subject) {
  const std::optional<std::vector<XidEvent>>& events = subject.host.xids;
  if (!events) return not_told_by(subject.host, host_tool::dmesg);
  std::set<std::string> fatal;
  std::set<std::string> unclear;
  std::set<std::string> benign;
  XidClass worst = XidClass::needs_reset;
  for (const XidEvent& event : *events) {
    const std::string name = name_of(event);
    const std::string meaning = meaning_of(event);
    const std::string text = name + (event.pci_address.empty() ? "" : " on " + event.pci_address) +
                             (meaning.empty() ? "" : " (" + meaning + ")");
    if (condemns_host(event.xid_class)) {
      fatal.insert(text);
    } else if (event.xid_class == XidClass::unknown) {
      unclear.insert(text);
    } else {
      benign.insert(name);
    }
    if (event.xid_class == XidClass::needs_reboot) worst = event.xid_class;
  }
  if (!fatal.empty()) return check_failed(list_faults(fatal), remedy_for(worst));
  if (!unclear.empty()) return check_warned(list_faults(unclear), remedy_for(XidClass::unknown));
  return check_passed(benign.empty() ? "no Xid"
                                     : "no fault of the host's: only " + list_faults(benign));
}

// Links of one model run at one speed, give or take rounding.
constexpr double slow_nvlink_share = 0.9;

int nvlinks_expected(const HealthCase& subject) {
  const HostReadings& host = subject.host;
  const std::string& model = host.gpu_model;
  const int of_peers = subject.peers.by_model.at(model).nvlinks;
  // A shortened name may have lost its "PCIe".
  if (is_gpu_card(model) || (model.ends_with("...") && !contains(model, "SXM"))) return of_peers;
  const bool is_on_a_board =
      host.has_fabric == true || contains(model, "SXM") || contains(model, "HBM");
  const std::optional<int> by_design = find_accelerator(model).value_or(Accelerator{}).nvlinks;
  return std::max(of_peers, by_design.value_or(is_on_a_board ? 1 : 0));
}

// Of one link, one way. Links report a little more, for their overhead.
double nvlink_speed_by_design(const std::string& model) {
  const Accelerator design = find_accelerator(model).value_or(Accelerator{});
  return design.link_gb_per_s.value_or(0) / design.nvlinks.value_or(1);
}

std::optional<std::string> why_no_nvlink(const HealthCase& subject) {
  const auto has_others = [](const SmiGpu* gpu) { return gpu->index > 0; };
  if (subject.host.gpus != 1 || std::ranges::any_of(subject.host.gpu_sightings(), has_others)) {
    return std::nullopt;
  }
  return "one GPU needs no NVLink";
}

CheckResult check_nvlink(const HealthCase& subject) {
  const HostReadings& host = subject.host;
  const int expected = nvlinks_expected(subject);
  const double best = std::max(subject.peers.by_model.at(host.gpu_model).nvlink_gb_per_s,
                               nvlink_speed_by_design(host.gpu_model));
  std::set<std::string> faults;
  std::set<std::string> listed;
  bool has_idle_links = false;
  for (const SmiReport& report : host.smi) {
    for (const SmiGpu& gpu : report.gpus) {
      const bool was_cut_off = !report.complete && &gpu == &report.gpus.back();
      if (!gpu.nvlinks_listed || was_cut_off) continue;
      listed.insert(gpu.name());
      has_idle_links = has_idle_links || gpu.nvlinks_up() < std::ssize(gpu.nvlink_gb_per_s);
      if (gpu.nvlinks_up() == 0 && expected > 0) {
        faults.insert(gpu.name() + " has no link up");
      } else if (gpu.nvlinks_up() < expected) {
        faults.insert(
            fmt::format("{} has {} of {} links up", gpu.name(), gpu.nvlinks_up(), expected));
      }
      for (const auto& [link, speed] : gpu.nvlink_gb_per_s) {
        if (!speed || *speed >= slow_nvlink_share * best) continue;
        faults.insert(fmt::format("link {} of {} runs at {} GB/s, not {}", link, gpu.name(),
                                  format_number(*speed), format_number(best)));
      }
    }
  }
  if (!faults.empty()) {
    return check_failed(list_faults(faults),
                        "check nvidia-fabricmanager and reset the GPUs, or replace the host");
  }
  // A list that names GPUs without their links may be that of -L, unless the tool failed.

  if (expected > 0 && host.gpus && std::ssize(listed) < *host.gpus &&
      (!listed.empty() || host.smi_failed())) {
    return check_warned(
        fmt::format("nvidia-smi gives the links of {} of {} GPUs", listed.size(), *host.gpus),
        "run `nvidia-smi nvlink -s` there");
  }
  if (listed.empty()) return not_told_by(host, host_tool::nvidia_smi);
  const bool is_strange = !find_accelerator(host.gpu_model) && !is_gpu_card(host.gpu_model);
  if (is_strange && (expected == 0 || has_idle_links)) {
    return check_warned(
        fmt::format("{} up on each GPU, and how many this model should have is not known",
                    counted(static_cast<std::size_t>(expected), "link")),
        "compare that with the maker's figure");
  }
  if (expected == 0) return check_not_made("these GPUs use no NVLink");
  if (std::ssize(listed) < host.gpus.value_or(static_cast<int>(listed.size()) + 1)) {
    return check_not_made("nvidia-smi gives the links of only " + counted(listed.size(), "GPU"));
  }
  return check_passed(
      fmt::format("{} links a GPU, at {} GB/s", expected, format_number(host.nvlink_gb_per_s)));
}

CheckResult check_fabric(const HealthCase& subject) {
  const HostReadings& host = subject.host;
  const bool should_have_one =
      host.gpus > 1 && subject.peers.by_model.at(host.gpu_model).has_fabric;
  std::set<std::string> faults;
  for (const SmiGpu* gpu : host.gpu_sightings()) {
    if (!gpu->fabric_fault.empty()) {
      faults.insert(fmt::format("on {} {}", gpu->name(), gpu->fabric_fault));
    } else if (gpu->has_fabric == false && should_have_one) {
      faults.insert(gpu->name() + " has no place in it, unlike others of its model");
    }
  }
  if (!faults.empty()) {
    return check_failed("the NVLink fabric is not up: " + list_faults(faults),
                        "check nvidia-fabricmanager and reset the GPUs, or replace the host");
  }
  if (!host.has_fabric) return not_told_by(host, host_tool::nvidia_smi);
  return *host.has_fabric ? check_passed("the GPUs have joined their NVLink fabric")
                          : check_not_made("these GPUs report no NVLink fabric");
}

CheckResult check_pcie(const HealthCase& subject) {
  const HostReadings& host = subject.host;
  const int widest = subject.peers.by_model.at(host.gpu_model).pcie_width;
  std::set<std::string> narrow;
  bool is_certain = false;
  bool is_known = false;
  for (const SmiGpu* gpu : host.gpu_sightings()) {
    is_known = is_known || gpu->pcie_width;
    // An idle GPU drops to generation 1, and some servers are one behind their GPUs.
    if (gpu->idle == false && gpu->pcie_generation &&
        *gpu->pcie_generation + 1 < gpu->full_pcie_generation) {
      narrow.insert(fmt::format("{} has a PCIe link of generation {}, not {}", gpu->name(),
                                *gpu->pcie_generation, gpu->full_pcie_generation.value_or(0)));
      is_certain = is_certain || subject.options.is_acceptance;
    }
    SmiGpu beside_peers = *gpu;
    beside_peers.full_pcie_width = std::max(gpu->full_pcie_width.value_or(0), widest);
    const std::optional<std::string> fault = beside_peers.narrow_pcie_link();
    if (!fault) continue;
    narrow.insert(gpu->name() + " " + *fault);
    // An idle GPU may give up lanes, and some machines wire fewer to every slot.
    is_certain = is_certain || (gpu->idle == false && gpu->pcie_width < widest);
  }
  if (is_certain) return check_failed(list_faults(narrow), "have it reseated, or replace the host");
  if (!narrow.empty()) {
    return check_warned(list_faults(narrow), "look again under load, with `nvidia-smi -q`");
  }
  if (!is_known) return not_told_by(host, host_tool::nvidia_smi);
  return check_passed("no link is narrower than it should be");
}

CheckResult check_power(const HealthCase& subject) {
  constexpr double least_passing_share = 0.9;
  const HostReadings& host = subject.host;
  const double of_peers = subject.peers.by_model.at(host.gpu_model).power_limit_w;
  std::set<std::string> capped;
  std::optional<double> lowest;
  bool is_fault = false;
  for (const SmiGpu* gpu : host.gpu_sightings()) {
    if (!gpu->power_limit_w) continue;
    const double limit = *gpu->power_limit_w;
    lowest = std::min(lowest.value_or(limit), limit);
    // A peer's limit may have been raised above the default.
    const double full = gpu->full_power_w().value_or(of_peers);
    const double wanted = limit < least_passing_share * of_peers ? std::max(full, of_peers) : full;
    if (limit >= wanted) continue;
    capped.insert(fmt::format("{} is capped at {:.0f} W of {:.0f} W", gpu->name(), limit, wanted));
    is_fault = is_fault || limit < least_passing_share * full;
  }
  if (!lowest) return not_told_by(host, host_tool::nvidia_smi);
  if (capped.empty()) return check_passed(fmt::format("each GPU may draw {:.0f} W", *lowest));
  return (is_fault && subject.options.is_acceptance ? check_failed : check_warned)(
      list_faults(capped), "have the cap lifted; if you agreed to it, skip the check `power`");
}

}  // namespace

Checks gpu_checks() {
  return {{"dcgm", check_dcgm, {{host_tool::dcgmi, dcgm_diagnosis}}},
          {"ecc", check_ecc, {gpu_query()}},
          {"xid", check_xids, {{host_tool::dmesg, recent_kernel_log}}},
          {.name = "nvlink",
           .judge = check_nvlink,
           .needs = {gpu_query(), tool_source({host_tool::nvidia_smi, "nvlink", "-s"})},
           .why_not_applicable = why_no_nvlink},
          {"fabric", check_fabric, {gpu_query()}},
          {"pcie", check_pcie, {gpu_query()}},
          {"power", check_power, {gpu_query()}}};
}

}  // namespace shakedown::preflight

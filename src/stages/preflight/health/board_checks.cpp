// What a host's board gives its GPUs: links to each other and to the processor, and power.

#include <fmt/format.h>

#include <algorithm>

#include "core/hardware.h"
#include "core/text.h"
#include "stages/preflight/health/checks.h"

namespace shakedown::preflight {
namespace {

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
  const auto failed = [](const ToolOutput* run) { return run->exit_code.value_or(0) != 0; };
  if (expected > 0 && host.gpus && std::ssize(listed) < *host.gpus &&
      (!listed.empty() || std::ranges::any_of(host.runs_of(host_tool::nvidia_smi), failed))) {
    return check_warned(
        fmt::format("nvidia-smi gives the links of {} of {} GPUs", listed.size(), *host.gpus),
        "run `nvidia-smi nvlink -s` there");
  }
  if (listed.empty()) return check_not_made(why_tool_told_nothing(host, host_tool::nvidia_smi));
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
  if (!host.has_fabric) return check_not_made(why_tool_told_nothing(host, host_tool::nvidia_smi));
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
  if (!is_known) return check_not_made(why_tool_told_nothing(host, host_tool::nvidia_smi));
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
  if (!lowest) return check_not_made(why_tool_told_nothing(host, host_tool::nvidia_smi));
  if (capped.empty()) return check_passed(fmt::format("each GPU may draw {:.0f} W", *lowest));
  return (is_fault && subject.options.is_acceptance ? check_failed : check_warned)(
      list_faults(capped), "have the cap lifted; if you agreed to it, skip the check `power`");
}

}  // namespace

Checks board_checks() {
  return {{.name = "nvlink",
           .judge = check_nvlink,
           .needs = {gpu_query(), tool_source({host_tool::nvidia_smi, "nvlink", "-s"})},
           .why_not_applicable = why_no_nvlink},
          {"fabric", check_fabric, {gpu_query()}},
          {"pcie", check_pcie, {gpu_query()}},
          {"power", check_power, {gpu_query()}}};
}

}  // namespace shakedown::preflight

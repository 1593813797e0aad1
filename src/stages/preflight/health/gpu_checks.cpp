// The health of the GPUs that a host has.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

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
  if (passed == 0) return check_not_made(why_tool_told_nothing(subject.host, host_tool::dcgmi));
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
  if (known == 0) return check_not_made(why_tool_told_nothing(subject.host, host_tool::nvidia_smi));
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
  if (!events) return check_not_made(why_tool_told_nothing(subject.host, host_tool::dmesg));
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

}  // namespace

Checks gpu_checks() {
  return {{"dcgm", check_dcgm, {{host_tool::dcgmi, dcgm_diagnosis}}},
          {"ecc", check_ecc, {gpu_query()}},
          {"xid", check_xids, {{host_tool::dmesg, recent_kernel_log}}}};
}

}  // namespace shakedown::preflight

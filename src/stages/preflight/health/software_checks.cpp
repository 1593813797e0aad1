#include <fmt/format.h>

#include <chrono>

#include "core/json.h"
#include "core/text.h"
#include "os/clock.h"
#include "stages/preflight/health/checks.h"

namespace shakedown::preflight {
namespace {

constexpr Bytes least_locked_memory{std::uint64_t{1} << 30};
constexpr Seconds clock_offset_that_warns{0.1};
constexpr Seconds clock_offset_that_fails{2};

std::optional<std::int64_t> major_version_of(const std::string& version) {
  return parse_integer(split(version, '.').front());
}

CheckResult check_memlock(const HealthCase& subject) {
  const std::optional<HostSurvey>& survey = subject.host.survey;
  if (!survey) return check_not_made("the host's limits were not saved");
  if (!survey->memlock) return check_passed("locked memory is unlimited");
  const Bytes limit = *survey->memlock;
  const std::string found = "locked memory is limited to " + format_size(limit);
  if (limit >= least_locked_memory) return check_passed(found);
  if (survey->rdma_devices == 0) return check_passed(found + ", and no RDMA device needs more");
  return check_failed(found + ", too little for RDMA",
                      "set memlock to unlimited in limits.conf, slurmd's unit or the container");
}

// A clock was read at some time between the question and the answer. The tightest try counts.
void read_host_clocks(fleet::Fleet& fleet, const Examinees& hosts, const PreflightOptions&) {
  if (hosts.size() == 1) {
    hosts[0]->notes.not_run["clock"] = "there is only one host";
    return;
  }
  constexpr int tries = 3;
  for (int i = 0; i < tries; ++i) {
    std::map<Examinee*, std::pair<double, fleet::RequestId>> asked;
    for (Examinee* host : hosts) {
      if (host->notes.unreachable) continue;
      asked[host] = {os::wall_clock_s(), fleet.ask(host->host.name, "read_clock", Json::object())};
    }
    const os::Deadline deadline{Seconds{30}};
    for (const auto& [host, question] : asked) {
      try {
        const double read_s = fleet.await(question.second, deadline);
        const Seconds half{(os::wall_clock_s() - question.first) / 2};
        std::optional<ClockOffset>& clock = host->notes.clock;
        if (!clock || half < clock->uncertainty)
          clock = {Seconds{read_s - question.first} - half, half};
      } catch (const Error& error) {
        host->notes.unreachable = error.what();
      }
    }
  }
}

CheckResult check_clock(const HealthCase& subject) {
  const std::optional<ClockOffset>& clock = subject.host.notes.clock;
  if (!clock) return check_not_made("the host's clock was not read");
  const Seconds offset = clock->offset - subject.peers.clock.offset;
  const Seconds uncertainty = clock->uncertainty + subject.peers.clock.uncertainty;
  const Seconds at_least = std::chrono::abs(offset) - uncertainty;
  const Seconds at_most = std::chrono::abs(offset) + uncertainty;
  if (at_least > clock_offset_that_warns) {
    return (at_least > clock_offset_that_fails ? check_failed : check_warned)(
        fmt::format("{} {} the median clock", format_duration(std::chrono::abs(offset)),
                    offset > Seconds{0} ? "ahead of" : "behind"),
        "start chrony or another time service");
  }
  if (at_most > clock_offset_that_fails) return check_not_made("it answers too slowly to tell");
  return check_passed("within " + format_duration(at_most) + " of the median clock");
}

CheckResult check_versions(const HealthCase& subject) {
  const HostReadings& host = subject.host;
  std::vector<std::string> odd;
  std::vector<std::string> alike;
  std::vector<std::string> unknown;
  for (const auto& [component, census] : subject.peers.versions) {
    const auto own = host.versions.find(component);
    const bool is_absent = host.survey && census.hosts_by_value.contains("none");
    if (own == host.versions.end() && !is_absent) {
      unknown.push_back(component);
    } else if (census.hosts > 1) {
      const std::string version = own == host.versions.end() ? "none" : own->second;
      std::string difference = describe_odd_value(component, version, census);
      if (difference.empty()) alike.push_back(component + " " + version);
      if (!difference.empty()) odd.push_back(std::move(difference));
    }
  }
  if (!odd.empty()) return check_failed(join(odd, "; "), "start every host from the same image");
  if (!unknown.empty()) return check_not_made("unknown here: " + join(unknown, ", "));
  if (alike.empty()) return check_not_made("there is no other host's version to compare with");
  return check_passed("as on the other hosts: " + join(alike, ", "));
}

Invocation libraries_of_plugin(const PreflightOptions&, const HostSurvey& survey) {
  return survey.plugin_path ? Invocation{{host_tool::ldd, *survey.plugin_path}} : Invocation{};
}

CheckResult check_compatibility(const HealthCase& subject) {
  const HostReadings& host = subject.host;
  std::vector<std::string> fitting;
  for (const ToolOutput* run : host.runs_of(host_tool::ldd)) {
    for (const std::string_view line : split(run->text, '\n')) {
      if (!contains(line, "libfabric") || !contains(line, "not found")) continue;
      return check_failed(fmt::format("NCCL's plugin cannot load: {}", trim(line)),
                          "install the libfabric that the plugin was built with");
    }
    if (contains(run->text, "libfabric")) fitting.emplace_back("the plugin fits its libfabric");
  }
  const std::string toolkit = host.survey ? host.survey->cuda_version.value_or("") : "";
  for (const SmiReport& report : host.smi) {
    const auto needed = major_version_of(toolkit);
    const auto offered = major_version_of(report.cuda_version);
    if (!needed || !offered) continue;
    if (*needed > *offered) {
      return check_warned(fmt::format("the image has CUDA {}, and the driver supports {}", toolkit,
                                      report.cuda_version),
                          "update the driver, unless the image has NVIDIA's compatibility package");
    }
    fitting.push_back("the driver supports CUDA " + toolkit);
    break;
  }
  if (host.survey && host.efa_devices > 0 && host.gpus && !host.survey->plugin_path &&
      host.survey->efa_devices > 0) {
    return check_warned("no libnccl-net.so was found, and without it NCCL does not use EFA",
                        "install aws-ofi-nccl, and put its folder on LD_LIBRARY_PATH");
  }
  if (fitting.empty()) return check_not_made("no NCCL plugin or CUDA toolkit was found");
  return check_passed(join(fitting, ", and "));
}

}  // namespace

Checks software_checks() {
  return {{"memlock", check_memlock},
          {.name = "clock",
           .judge = check_clock,
           .trial = {.run = read_host_clocks, .comes_first = true}},
          {.name = "versions",
           .judge = check_versions,
           .consults = {gpu_query(), tool_source({host_tool::fi_info, "--version"})}},
          {"compatibility", check_compatibility, {{host_tool::ldd, libraries_of_plugin}}}};
}

}  // namespace shakedown::preflight

#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "records/preflight.h"
#include "stages/preflight/health/readings.h"
#include "stages/preflight/steps.h"

// A check is declared once, at the foot of the file that holds its judgement. Its name in --require
// and --skip, what is run on the hosts, and its place in every result follow from that.
namespace shakedown::preflight {

struct HealthCase {
  const HostReadings& host;
  const Peers& peers;
  const PreflightOptions& options;
};

// Nothing is run where `argv` is empty.
struct Invocation {
  std::vector<std::string> argv;
  // Beyond the timeout of a check.
  Seconds more_time{0};
};

// Something that is read on each host, once for all the checks that want it.
struct Source {
  // Its output is saved under this name, and HostReadings::runs_of gives it.
  std::string name;
  std::function<Invocation(const PreflightOptions&, const HostSurvey&)> invocation;
  // The source is missing where this program is. By default that is `name`.
  std::optional<std::string> program;
};

Source tool_source(std::vector<std::string> argv);
// `patterns` are the shell's, such as "/sys/class/infiniband/*/ports/*/state".
Source file_source(std::string name, const std::string& patterns);
// What that source found: each file's text, by its path.
std::map<std::string, std::string> files_read(const HostReadings& host, const std::string& name);

inline Source gpu_query() { return tool_source({host_tool::nvidia_smi, "-q"}); }
inline Source neuron_list() { return tool_source({host_tool::neuron_ls, "--json-output"}); }

// A measurement between hosts. It adds to their output, and throws for no host's fault.
struct Trial {
  void (*run)(fleet::Fleet&, const Examinees&, const PreflightOptions&) = nullptr;
  // A pilot leaves it to this stage, unless the check is required.
  std::optional<std::string> later_stage;
  // On all hosts, before their tools load them. Any other is made afterwards, on the sound ones.
  bool comes_first = false;
};

struct Check {
  std::string name;
  CheckResult (*judge)(const HealthCase&);
  // The check fails where one of these hung.
  std::vector<Source> needs;
  // It can do without these.
  std::vector<Source> consults;
  // A reason leaves the host unchecked.
  std::optional<std::string> (*why_not_applicable)(const HealthCase&) = nullptr;
  Trial trial;
};
using Checks = std::vector<Check>;

// From the files of this folder.
Checks inventory_checks();
Checks gpu_checks();
Checks setup_checks();
Checks device_checks();
Checks software_checks();
Checks network_checks();
const Checks& all_checks();

// These leave the result's name empty.
CheckResult check_passed(std::string detail);
CheckResult check_warned(std::string detail, std::string next_step);
CheckResult check_failed(std::string detail, std::string next_step);
CheckResult check_not_made(std::string why);
// "dcgmi is not on PATH", or the last thing that it said.
std::string why_tool_told_nothing(const HostReadings& host, const std::string& tool);
CheckResult not_told_by(const HostReadings& host, const std::string& tool);
// "exited with code 3: " and its last line.
std::string describe_exit(int code, const std::string& text);
// The same fault may stand in several of a host's files.
std::string list_faults(const std::set<std::string>& faults);
// Empty if `value` is the usual one.
std::string describe_odd_value(const std::string& what, const std::string& value,
                               const Census& census);

bool should_have_accelerators(const HealthCase& subject);

}  // namespace shakedown::preflight

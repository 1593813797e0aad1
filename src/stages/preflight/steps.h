#pragma once

#include <string>
#include <vector>

#include "fleet/fleet.h"
#include "records/host_output.h"
#include "records/preflight.h"

// The parts of collect_preflight. Each adds to the hosts' output, and throws for no host's fault.
namespace shakedown::preflight {

// A host that is being checked.
struct Examinee {
  Host host;
  HostNotes notes;
  std::vector<ToolOutput> tools;
};
using Examinees = std::vector<Examinee*>;

bool wants_check(const PreflightOptions& options, const std::string& check);
bool requires_check(const PreflightOptions& options, const std::string& check);

// A tool that has been started on a host.
struct ToolCall {
  std::string tool;
  Seconds limit;
  os::Deadline answer_by;
  fleet::RequestId request = 0;
};
// `program` must be on the host's PATH for `spec` to run.
ToolCall start_tool(fleet::Fleet& fleet, const std::string& host, const std::string& tool,
                    const std::string& program, const os::ProcessSpec& spec, Seconds limit);
ToolOutput finish_tool(fleet::Fleet& fleet, const ToolCall& call);

void collect_host_tools(fleet::Fleet& fleet, const Examinees& hosts,
                        const PreflightOptions& options);

}  // namespace shakedown::preflight

#include "job/traces.h"

#include <map>
#include <utility>

#include "core/json.h"
#include "core/text.h"

namespace shakedown::job {
namespace {

// By path and stamp, so that a file on a shared file system is there once.
using TraceHolders = std::map<std::pair<std::string, std::string>, std::vector<std::string>>;

TraceHolders find_trace_files(fleet::Fleet& fleet, const Hosts& hosts, const std::string& pattern,
                              std::vector<std::string>& problems) {
  std::vector<std::pair<std::string, fleet::RequestId>> requests;
  for (const Host& host : hosts) {
    if (fleet.is_lost(host.name)) continue;
    requests.emplace_back(host.name, fleet.ask(host.name, "list_traces", {{"pattern", pattern}}));
  }
  TraceHolders holders;
  const os::Deadline deadline{Seconds{60}};
  for (const auto& [host, request] : requests) {
    try {
      const Json stamps = fleet.await(request, deadline);
      for (const auto& file : stamps.items()) {
        holders[{file.key(), file.value().get<std::string>()}].push_back(host);
      }
    } catch (const Error& error) {
      problems.emplace_back(error.what());
    }
  }
  return holders;
}

}  // namespace

void collect_traces(fleet::Fleet& fleet, const Hosts& hosts, const std::string& pattern,
                    JobResult& result) {
  std::vector<std::string> problems;
  std::vector<std::pair<std::string, fleet::RequestId>> requests;
  for (const auto& [file, holders] : find_trace_files(fleet, hosts, pattern, problems)) {
    const std::string& reader = holders[requests.size() % holders.size()];
    requests.emplace_back(file.first, fleet.ask(reader, "summarise_trace", {{"path", file.first}}));
  }
  const os::Deadline deadline{Seconds{600}};
  for (const auto& [path, request] : requests) {
    try {
      result.traces.push_back(fleet.await(request, deadline).get<TraceSummary>());
    } catch (const Error& error) {
      problems.push_back(path.substr(path.rfind('/') + 1) + ": " + error.what());
    }
  }
  std::vector<std::string>& warnings = result.run.log.warnings;
  if (!problems.empty()) {
    warnings.push_back("not all of job.trace was read: " + list_briefly(problems, 2));
  } else if (result.traces.empty()) {
    warnings.emplace_back(
        "no file matches job.trace: the job must write its traces before its last measured step");
  }
}

}  // namespace shakedown::job

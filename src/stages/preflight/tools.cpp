#include <algorithm>
#include <map>
#include <set>

#include "core/json.h"
#include "stages/preflight/health/checks.h"
#include "stages/preflight/steps.h"

namespace shakedown::preflight {
namespace {

// For the agent to end a tool at its deadline, and to say so.
constexpr Seconds tool_answer_allowance{15};

std::vector<Source> wanted_sources(const PreflightOptions& options) {
  std::vector<Source> sources;
  for (const Check& check : all_checks()) {
    if (!wants_check(options, check.name)) continue;
    sources.insert(sources.end(), check.needs.begin(), check.needs.end());
    sources.insert(sources.end(), check.consults.begin(), check.consults.end());
  }
  return sources;
}

void survey_examinees(fleet::Fleet& fleet, const Examinees& hosts,
                      const PreflightOptions& options) {
  std::map<Examinee*, fleet::RequestId> requests;
  // A restart waits for this, and a Python may be slow to start.
  const bool asks_python = wants_check(options, "versions");
  for (Examinee* host : hosts) {
    requests[host] = fleet.ask(host->host.name, "survey_host",
                               {{"env", options.env}, {"asks_python", asks_python}});
  }
  const os::Deadline deadline{options.timeout + tool_answer_allowance};
  for (Examinee* host : hosts) {
    try {
      host->notes.survey = fleet.await(requests.at(host), deadline).get<HostSurvey>();
    } catch (const Error& error) {
      host->notes.unreachable = error.what();
    }
  }
}

}  // namespace

bool wants_check(const PreflightOptions& options, const std::string& check) {
  return std::ranges::count(options.skipped, check) == 0;
}

bool requires_check(const PreflightOptions& options, const std::string& check) {
  return std::ranges::count(options.required, check) > 0;
}

ToolCall start_tool(fleet::Fleet& fleet, const std::string& host, const std::string& tool,
                    const std::string& program, const os::ProcessSpec& spec, Seconds limit) {
  return {tool, limit, os::Deadline{limit + tool_answer_allowance},
          fleet.ask(host, "run_tool",
                    {{"program", program}, {"spec", spec}, {"limit_s", limit.count()}})};
}

ToolOutput finish_tool(fleet::Fleet& fleet, const ToolCall& call) {
  ToolOutput output;
  try {
    const Json reply = fleet.await(call.request, call.answer_by);
    reply.at("output").get_to(output);
    reply.at("text").get_to(output.text);
  } catch (const Error& error) {
    constexpr int could_not_start = 126;
    output.text = error.what();
    if (call.answer_by.passed()) output.hung_after = call.limit;
    if (!output.hung_after) output.exit_code = could_not_start;
  }
  output.tool = call.tool;
  return output;
}

void collect_host_tools(fleet::Fleet& fleet, const Examinees& hosts,
                        const PreflightOptions& options) {
  survey_examinees(fleet, hosts, options);
  const std::vector<Source> sources = wanted_sources(options);
  std::vector<std::pair<Examinee*, ToolCall>> calls;
  for (Examinee* host : hosts) {
    if (!host->notes.survey) continue;
    const std::string& name = host->host.name;
    Environment env = options.env;
    env["SHAKEDOWN_HOST"] = name;
    std::set<std::pair<std::string, std::vector<std::string>>> started;
    for (const Source& source : sources) {
      const auto [argv, more_time] = source.invocation(options, *host->notes.survey);
      if (argv.empty() || !started.emplace(source.name, argv).second) continue;
      calls.emplace_back(host,
                         start_tool(fleet, name, source.name, source.program.value_or(source.name),
                                    {argv, env, ""}, options.timeout + more_time));
    }
    const std::string& shell = fleet.facts(name).shell;
    for (const UserCheck& check : options.user_checks) {
      if (!wants_check(options, check.name)) continue;
      calls.emplace_back(host, start_tool(fleet, name, host_tool::user_check + check.name, shell,
                                          {{shell, "-c", check.command}, env, ""},
                                          check.timeout.value_or(options.timeout)));
    }
  }
  for (const auto& [host, call] : calls) host->tools.push_back(finish_tool(fleet, call));
}

}  // namespace shakedown::preflight

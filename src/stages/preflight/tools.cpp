#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/json.h"
#include "stages/preflight/steps.h"

namespace shakedown::preflight {
namespace {

// For the agent to end a tool at its deadline, and to say so.
constexpr Seconds tool_answer_allowance{15};

struct ToolOrder {
  std::string tool;
  std::string program;
  std::vector<std::string> argv;
  Seconds limit;
};

std::vector<ToolOrder> built_in_tool_orders(const PreflightOptions& options) {
  std::vector<ToolOrder> orders;
  const auto add = [&](const std::vector<std::string>& checks, const std::string& tool,
                       std::vector<std::string> argv, Seconds more_time = Seconds{0}) {
    if (std::ranges::any_of(checks, [&](const auto& check) { return wants_check(options, check); }))
      orders.push_back({tool, tool, std::move(argv), options.timeout + more_time});
  };
  using namespace host_tool;
  constexpr std::array<double, 4> dcgm_minutes = {0, 15, 60, 180};
  add({"accelerators", "ecc", "nvlink", "fabric", "pcie", "power", "versions"}, nvidia_smi,
      {nvidia_smi, "-q"});
  add({"nvlink"}, nvidia_smi, {nvidia_smi, "nvlink", "-s"});
  add({"dcgm"}, dcgmi, {dcgmi, "diag", "-r", std::to_string(options.dcgm_level), "-j"},
      Seconds{60 * dcgm_minutes.at(static_cast<std::size_t>(options.dcgm_level - 1))});
  // Before util-linux 2.37 there is no --since, and the whole log counts.
  add({"xid"}, dmesg,
      {"/bin/sh", "-c",
       fmt::format("dmesg --since '{:.0f} seconds ago' 2>/dev/null || dmesg",
                   options.xid_window.count())});
  add({"neuron", "accelerators"}, neuron_ls, {neuron_ls, "--json-output"});
  add({"efa", "fi-provider"}, fi_info, {fi_info});
  add({"versions"}, fi_info, {fi_info, "--version"});
  return orders;
}

void survey_examinees(fleet::Fleet& fleet, const Examinees& hosts,
                      const PreflightOptions& options) {
  std::map<Examinee*, fleet::RequestId> requests;
  // A restart waits for this, and a Python may be slow to start.
  const bool asks_python = std::ranges::count(options.skipped, "versions") == 0;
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
  const std::vector<ToolOrder> built_in = built_in_tool_orders(options);
  std::vector<std::pair<Examinee*, ToolCall>> calls;
  for (Examinee* host : hosts) {
    if (!host->notes.survey) continue;
    const std::string& name = host->host.name;
    std::vector<ToolOrder> orders = built_in;
    const std::optional<std::string> plugin = host->notes.survey->plugin_path;
    if (plugin && wants_check(options, "compatibility")) {
      orders.push_back(
          {host_tool::ldd, host_tool::ldd, {host_tool::ldd, *plugin}, options.timeout});
    }
    const std::string& shell = fleet.facts(name).shell;
    for (const UserCheck& check : options.user_checks) {
      if (!wants_check(options, check.name)) continue;
      orders.push_back({host_tool::user_check + check.name,
                        shell,
                        {shell, "-c", check.command},
                        check.timeout.value_or(options.timeout)});
    }
    Environment env = options.env;
    env["SHAKEDOWN_HOST"] = name;
    for (const ToolOrder& order : orders) {
      calls.emplace_back(host, start_tool(fleet, name, order.tool, order.program,
                                          {order.argv, env, ""}, order.limit));
    }
  }
  for (const auto& [host, call] : calls) host->tools.push_back(finish_tool(fleet, call));
}

}  // namespace shakedown::preflight

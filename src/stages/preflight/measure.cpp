#include "stages/preflight/measure.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/json.h"
#include "os/clock.h"
#include "os/progress.h"
#include "stages/preflight/health/checks.h"
#include "stages/preflight/health/judge.h"
#include "stages/preflight/steps.h"

namespace shakedown::preflight {
namespace {

// For the agent to end a tool at its deadline, and to say so.
constexpr Seconds tool_answer_allowance{15};

std::vector<ToolCall> start_wanted_tools(fleet::Fleet& fleet, const std::string& host,
                                         const HostSurvey& survey,
                                         const PreflightOptions& options) {
  Environment env = options.env;
  env["SHAKEDOWN_HOST"] = host;
  std::vector<ToolCall> calls;
  std::set<std::pair<std::string, std::vector<std::string>>> started;
  const auto start_once = [&](const Source& source) {
    const auto [argv, more_time] = source.invocation(options, survey);
    if (argv.empty() || !started.emplace(source.name, argv).second) return;
    calls.push_back(start_tool(fleet, host, source.name, source.program.value_or(source.name),
                               {argv, env, ""}, options.timeout + more_time));
  };
  for (const Check& check : all_checks()) {
    if (!wants_check(options, check.name)) continue;
    std::ranges::for_each(check.needs, start_once);
    std::ranges::for_each(check.consults, start_once);
  }
  const std::string& shell = fleet.facts(host).shell;
  for (const UserCheck& check : options.user_checks) {
    if (!wants_check(options, check.name)) continue;
    calls.push_back(start_tool(fleet, host, host_tool::user_check + check.name, shell,
                               {{shell, "-c", check.command}, env, ""},
                               check.timeout.value_or(options.timeout)));
  }
  return calls;
}

// The tools' output is moved, since a kernel log is large.
std::vector<HostOutput> take_output(const fleet::Fleet& fleet, const Examinees& hosts) {
  std::vector<HostOutput> all;
  for (Examinee* host : hosts) {
    if (const auto loss = fleet.loss(host->host.name)) {
      // Such a host is up, so the usual advice would mislead. Its own goes on a second line.
      const fleet::Loss why = fleet.why_lost(host->host.name).value_or(fleet::Loss{});
      host->notes.unreachable = loss->what() + (why.cure.empty() ? "" : "\n" + why.cure);
      // Such as a pod that found no room.
      if (why.kind == fleet::LossKind::ours)
        host->notes.not_run["reachable"] = loss->what() + ("; " + loss->next_step);
    }
    all.push_back({host->host, host->notes, std::move(host->tools)});
  }
  return all;
}

// A failed host takes no part, so that it cannot make its partners look bad.
void try_sound_hosts(fleet::Fleet& fleet, const Examinees& hosts, const Check& check,
                     const PreflightOptions& options) {
  PreflightOptions lenient = options;
  lenient.required.clear();
  std::vector<HostOutput> output = take_output(fleet, hosts);
  const PreflightResult so_far = judge_hosts(output, lenient);
  Examinees sound;
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    hosts[i]->tools = std::move(output[i].tools);
    if (so_far.hosts[i].state != HealthState::fail && !hosts[i]->notes.unreachable) {
      sound.push_back(hosts[i]);
    } else {
      hosts[i]->notes.not_run[check.name] = "the host had failed already";
    }
  }
  if (sound.size() == 1) sound[0]->notes.not_run[check.name] = "it takes a second sound host";
  if (sound.size() > 1) check.trial.run(fleet, sound, options);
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
  // A restart waits for this, and a Python may be slow to start.
  const Json question{{"env", options.env}, {"asks_python", wants_check(options, "versions")}};
  std::map<Examinee*, fleet::RequestId> surveys;
  for (Examinee* host : hosts) surveys[host] = fleet.ask(host->host.name, "survey_host", question);
  const os::Deadline deadline{options.timeout + tool_answer_allowance};
  for (const auto& [host, request] : surveys) {
    try {
      host->notes.survey = fleet.await(request, deadline).get<HostSurvey>();
    } catch (const Error& error) {
      host->notes.unreachable = error.what();
    }
  }
  std::map<Examinee*, std::vector<ToolCall>> calls;
  for (Examinee* host : hosts) {
    if (const auto& survey = host->notes.survey)
      calls[host] = start_wanted_tools(fleet, host->host.name, *survey, options);
  }
  for (const auto& [host, own] : calls) {
    for (const ToolCall& call : own) host->tools.push_back(finish_tool(fleet, call));
  }
}

std::vector<HostOutput> collect_preflight(fleet::Fleet& fleet, const Hosts& hosts,
                                          const PreflightOptions& options) {
  std::vector<Examinee> examinees(hosts.size());
  Examinees all;
  const double now_s = os::wall_clock_s();
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    examinees[i] = {hosts[i], {.position = i, .checked_at_s = now_s}};
    for (const std::string& check : options.skipped) examinees[i].notes.not_run[check] = "skipped";
    all.push_back(&examinees[i]);
  }
  os::progress::show("preflight: each host", 0);
  std::vector<const Check*> afterwards;
  for (const Check& check : all_checks()) {
    const Trial& trial = check.trial;
    if (trial.run == nullptr || !wants_check(options, check.name)) continue;
    if (trial.later_stage && options.before_other_stages && !requires_check(options, check.name)) {
      for (Examinee* host : all) {
        host->notes.not_run[check.name] = "it" + is_left_to_the + *trial.later_stage + " stage";
      }
    } else if (trial.comes_first) {
      trial.run(fleet, all, options);
    } else {
      afterwards.push_back(&check);
    }
  }
  Examinees reached = all;
  std::erase_if(reached, [](const Examinee* host) { return host->notes.unreachable.has_value(); });
  collect_host_tools(fleet, reached, options);
  double steps_done = 0;
  for (const Check* check : afterwards) {
    os::progress::show("preflight: " + check->name,
                       ++steps_done / static_cast<double>(afterwards.size() + 1));
    try_sound_hosts(fleet, all, *check, options);
  }
  return take_output(fleet, all);
}

std::map<std::string, std::string> products_of(const std::vector<HostOutput>& hosts) {
  std::map<std::string, std::string> products;
  for (const HostOutput& host : hosts) {
    if (host.notes && host.notes->survey) products[host.host.name] = host.notes->survey->product;
  }
  return products;
}

}  // namespace shakedown::preflight

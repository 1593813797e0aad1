#include "stages/preflight/stage.h"

#include <algorithm>

#include "core/text.h"
#include "os/progress.h"
#include "stages/preflight/health/judge.h"
#include "stages/preflight/measure.h"
#include "stages/preflight/options.h"
#include "stages/preflight/table.h"

namespace shakedown::preflight {
namespace {

std::string check_named_by(const OptionValue& item, const std::vector<UserCheck>& user_checks) {
  std::vector<std::string> known = health_check_names();
  for (const UserCheck& check : user_checks) known.push_back(check.name);
  if (!item.is_flag()) return item.choice(known);
  for (const std::string& name : {item.text(), to_lower(item.text())}) {
    if (std::ranges::count(known, name) > 0) return name;
  }
  throw item.wrong("is not a check", "choose among " + join(known, ", "));
}

Binding as_check_names(std::vector<std::string>& names, const PreflightOptions& options) {
  const auto set = [&names, &options](const OptionValue& list) {
    for (const OptionValue& item : list.items()) {
      names.push_back(check_named_by(item, options.user_checks));
      if (std::ranges::count(options.required, names.back()) > 0 &&
          std::ranges::count(options.skipped, names.back()) > 0) {
        throw item.wrong("is required too", "take it out of one of the two lists");
      }
    }
  };
  return {.value_name = "CHECKS", .set = set, .is_list = true};
}

UserCheck read_user_check(const OptionValue& table, const std::vector<UserCheck>& others) {
  table.allow_only({"name", "command", "timeout"});
  UserCheck check;
  check.name = table.need("name", R"(name = "scratch")").parsed([&](const std::string& name) {
    require_free_check_name(name, others);
    return name;
  });
  check.command = table.need("command", R"(command = "test -w /fsx")").text();
  if (const auto timeout = table.find("timeout")) check.timeout = timeout->positive_duration();
  return check;
}

std::any read_preflight_table(const std::optional<OptionValue>& table) {
  PreflightOptions options;
  if (!table) return options;
  if (const auto checks = table->find("checks")) {
    for (const OptionValue& check : checks->items()) {
      options.user_checks.push_back(read_user_check(check, options.user_checks));
    }
  }
  read_table(settings_of(options), *table, {"enabled"});
  const std::optional<OptionValue> enabled = table->find("enabled");
  return !enabled || enabled->boolean() ? options : PreflightOptions{};
}

bool preflight_is_finished(const stage::Context&, const Evidence& evidence) {
  // The first release may have begun the pilot without this stage.
  if (!evidence.preflight) return !evidence.runs.empty();
  return hosts_in_state(*evidence.preflight, HealthState::fail).empty();
}

std::optional<Gate> gate_for_failed_hosts(const PreflightResult& result) {
  const std::vector<std::string> failed = hosts_in_state(result, HealthState::fail);
  if (failed.empty()) return std::nullopt;
  const HostHealth& first = *std::ranges::find(result.hosts, failed.front(), &HostHealth::name);
  const CheckResult& check =
      *std::ranges::find(first.checks, HealthState::fail, &CheckResult::state);
  std::string cause = "host " + first.name + " failed (" + why_host_failed(first) + ")";
  if (failed.size() > 1)
    cause += "; also failed: " + list_briefly({failed.begin() + 1, failed.end()});
  return stage::gate_from("preflight",
                          could_not_run(cause, check.next_step.value_or("repair the host")));
}

// The baseline's, where the candidate has none of them.
std::vector<std::string> hosts_of_another_job(const stage::Placements& placements) {
  if (!placements.baseline) return {};
  const Hosts& baseline = placements.baseline->hosts;
  const bool is_apart =
      placements.hosts().size() == baseline.size() + placements.candidate.hosts.size();
  return is_apart ? names_of(baseline) : std::vector<std::string>{};
}

bool has_nvidia_tools(const HostOutput& host) {
  return std::ranges::any_of(host.tools, [](const ToolOutput& run) {
    return run.tool == host_tool::nvidia_smi && !run.missing;
  });
}

std::optional<Gate> run_preflight_stage(const stage::Context& context, fleet::Fleet& fleet,
                                        RunDirectory& directory) {
  PreflightOptions options = context.options.or_default<PreflightOptions>();
  options.env = stage::with_job_python(env_of_both_sides(context.placements), context.job.spec);
  options.is_acceptance = !context.stand_in;
  options.hosts_apart = hosts_of_another_job(context.placements);
  options.before_other_stages = true;
  const std::vector<HostOutput> output =
      collect_preflight(fleet, context.placements.hosts(), options);
  // On loopback and in the lab a slot is only a process, unless the machine has NVIDIA's tools.
  options.is_acceptance = options.is_acceptance || std::ranges::any_of(output, has_nvidia_tools);
  const PreflightResult result = judge_hosts(output, options);
  directory.add_host_products(products_of(output));
  directory.add(result);
  for (const std::string& finding : preflight_findings(result, HealthState::warn)) {
    os::progress::warn(finding);
  }
  if (const auto unseen = hosts_in_state(result, HealthState::unchecked); !unseen.empty()) {
    os::progress::warn("the health of " + list_briefly(unseen) + " could not be checked");
  }
  return gate_for_failed_hosts(result);
}

stage::Preview preview_preflight_stage(const stage::Context& context) {
  const int level = context.options.or_default<PreflightOptions>().dcgm_level;
  // The first level takes no longer than the start-up that estimates leave out.
  const std::vector<double> dcgm_seconds = {0, 120, 900, 8100};
  return {.work = "the health of " + counted(context.placements.hosts().size(), "host"),
          .time = Seconds{dcgm_seconds.at(static_cast<std::size_t>(level - 1))}};
}

}  // namespace

SettingList settings_of(PreflightOptions& options) {
  return {
      {"require", as_check_names(options.required, options),
       "Fail a host on which these cannot be made"},
      {"skip", as_check_names(options.skipped, options), "Leave these out"},
      {"accelerators", as_count(options.accelerators, 0, 1024),
       "On each host, or 0; by default its slots, type and peers tell"},
      {"efa_devices", as_count(options.efa_devices, 0, 1024),
       "On each host, or 0; by default its type and peers tell"},
      {"timeout", as_positive_time(options.timeout), "For each check"},
      {"dcgm_level", as_count(options.dcgm_level, 1, 4),
       "1 takes seconds, 2 minutes, 3 and 4 up to hours"},
      {"xid_window", as_positive_time(options.xid_window), "How far back to read the kernel's log"},
      read_apart("checks", "Your own checks, as tables with name, command and timeout")};
}

std::vector<UserCheck> user_checks_from(const Arguments& arguments) {
  std::vector<UserCheck> checks;
  for (const std::string& text : arguments.all("--check")) {
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos || trim(text.substr(equals + 1)).empty()) {
      throw bad_input({"--check"}, in_quotes(text) + " is not NAME=COMMAND",
                      "write it as in --check 'scratch=test -w /fsx'");
    }
    const std::string name{trim(std::string_view(text).substr(0, equals))};
    located({"--check"}, [&] { require_free_check_name(name, checks); });
    checks.push_back({name, text.substr(equals + 1), std::nullopt});
  }
  return checks;
}

stage::Stage preflight_stage() {
  return {.name = "preflight",
          .read_options = read_preflight_table,
          .is_finished = preflight_is_finished,
          .run = run_preflight_stage,
          .preview = preview_preflight_stage,
          .section = host_checks_section,
          .command = preflight_command,
          .host_tasks = preflight_tasks};
}

}  // namespace shakedown::preflight

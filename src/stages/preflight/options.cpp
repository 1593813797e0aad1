#include "stages/preflight/options.h"

#include <algorithm>

#include "core/text.h"
#include "stages/preflight/health/judge.h"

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

std::optional<PreflightOptions> read_preflight_table(const std::optional<OptionValue>& table) {
  PreflightOptions options;
  if (!table) return options;
  if (const auto checks = table->find("checks")) {
    for (const OptionValue& check : checks->items()) {
      options.user_checks.push_back(read_user_check(check, options.user_checks));
    }
  }
  read_table(settings_of(options), *table, {"enabled"});
  const std::optional<OptionValue> enabled = table->find("enabled");
  return !enabled || enabled->boolean() ? std::optional(options) : std::nullopt;
}

}  // namespace shakedown::preflight

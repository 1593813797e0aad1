#include <algorithm>

#include "pilot/recipe_tables.h"
#include "stages/preflight/health/judge.h"

namespace shakedown::pilot {
namespace {

void read_user_check(const OptionValue& table, PreflightOptions& options) {
  table.allow_only({"name", "command", "timeout"});
  UserCheck check;
  check.name = table.need("name", R"(name = "scratch")").parsed([&](const std::string& name) {
    preflight::require_free_check_name(name, options.user_checks);
    return name;
  });
  check.command = table.need("command", R"(command = "test -w /fsx")").text();
  if (const auto timeout = table.find("timeout")) check.timeout = timeout->positive_duration();
  options.user_checks.push_back(std::move(check));
}

}  // namespace

std::optional<PreflightOptions> read_preflight_table(const std::optional<OptionValue>& table) {
  PreflightOptions options;
  if (!table) return options;
  table->allow_only({"enabled", "require", "skip", "timeout", "accelerators", "efa_devices",
                     "dcgm_level", "xid_window", "checks"});
  if (const auto checks = table->find("checks")) {
    for (const OptionValue& check : checks->items()) read_user_check(check, options);
  }
  std::vector<std::string> names = preflight::health_check_names();
  for (const UserCheck& check : options.user_checks) names.push_back(check.name);
  if (const auto required = table->find("require")) {
    for (const OptionValue& item : required->items())
      options.required.push_back(item.choice(names));
  }
  if (const auto skipped = table->find("skip")) {
    for (const OptionValue& item : skipped->items()) {
      options.skipped.push_back(item.choice(names));
      if (std::ranges::count(options.required, options.skipped.back()) > 0) {
        throw item.wrong("is required too", "take it out of one of the two lists");
      }
    }
  }
  if (const auto timeout = table->find("timeout")) options.timeout = timeout->positive_duration();
  if (const auto count = table->find("accelerators")) options.accelerators = count->count(0);
  if (const auto count = table->find("efa_devices")) options.efa_devices = count->count(0);
  if (const auto level = table->find("dcgm_level")) {
    options.dcgm_level = static_cast<int>(level->integer(1, 4));
  }
  if (const auto window = table->find("xid_window"))
    options.xid_window = window->positive_duration();
  const std::optional<OptionValue> enabled = table->find("enabled");
  return !enabled || enabled->boolean() ? std::optional(options) : std::nullopt;
}

}  // namespace shakedown::pilot

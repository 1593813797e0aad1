#include "core/json.h"
#include "core/text.h"
#include "pilot/recipe_checkpoints.h"
#include "pilot/recipe_provider.h"
#include "pilot/recipe_tables.h"
#include "supervise/settings.h"

namespace shakedown::pilot {
namespace {

// As it would be typed after the flag.
std::string supervise_setting_text(const supervise::Setting& setting, const OptionValue& value) {
  if (setting.value == "FILE") return value.path().string();
  if (setting.value == "COMMAND") return value.text();
  std::vector<std::string> items;
  for (const OptionValue& item : value.items()) {
    items.push_back(item.json().is_number() ? to_text(item.json()) : item.text());
  }
  return join(items, setting.value == "LIST" ? " " : ",");
}

}  // namespace

supervise::Options read_supervise_table(const OptionValue& table) {
  std::vector<std::string> keys = {"checkpoints", "provider"};
  for (const supervise::Setting& setting : supervise::all_settings()) keys.push_back(setting.key);
  table.allow_only(keys);
  supervise::Options options;
  for (const supervise::Setting& setting : supervise::all_settings()) {
    const std::optional<OptionValue> value = table.find(setting.key);
    if (!value) continue;
    located(value->where(), [&] { setting.set(options, supervise_setting_text(setting, *value)); });
  }
  if (const auto inner = table.find("checkpoints")) {
    options.checkpoints = read_checkpoints_table(*inner);
  }
  if (const auto inner = table.find("provider")) options.provider = read_provider_table(*inner);
  return options;
}

}  // namespace shakedown::pilot

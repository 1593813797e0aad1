#include "pilot/recipe_keys.h"

#include <fmt/format.h>

#include "core/text.h"
#include "options/setting.h"
#include "pilot/recipe.h"
#include "stages/all/table.h"

namespace shakedown::pilot {
namespace {

// Reading it takes every table's settings through read_table.
std::string recipe_with_every_table() {
  std::string text = R"([cluster]
[candidate]
hosts = "a"
[job]
measure = 1
parallel = {}
replay = { compute = "1s", collectives = [{ op = "all_reduce", size = "1MB" }] }
[policy]
[transport]
[drill]
[cost]
peers = [{ port = 1 }]
[decision]
[supervise]
checkpoints = {}
provider = {}
)";
  for (const std::string& name : stages::table_names()) text += "[" + name + "]\n";
  return text;
}

}  // namespace

std::string recipe_keys_page() {
  std::string page =
      "# Recipe keys\n\nThis page is made by `shakedown manual recipe-keys` from the program's own "
      "declarations. [Recipes](recipe.md) explains them. `[baseline]` has the keys of "
      "`[candidate]`, and a stage's table also takes `enabled = false`. `[settings]` declares what "
      "the job's log may not show: any of the [settings that runs must "
      "share](methods.md#comparable-runs) but `warmup` and `world_size`.\n";
  const auto list = [&](const std::string& table, const SettingList& settings) {
    page += fmt::format("\n## `{}`\n\n| Key | Meaning | Default |\n|---|---|---|\n", table);
    for (const Setting& setting : settings) {
      if (setting.scope == Scope::flag_only) continue;
      const std::string& usual = setting.binding.shown_default;
      page += fmt::format("| `{}` | {} | {} |\n", setting.key, replace_all(setting.help, "|", "\\|"),
                          usual.empty() ? "" : "`" + usual + "`");
    }
  };
  watch_tables(list, [] { parse_recipe_without_target("", recipe_with_every_table()); });
  return page;
}

}  // namespace shakedown::pilot

// The man page and the manual's reference pages, made from the declarations.
#include <fmt/format.h>
#include <unistd.h>

#include "cli/help.h"
#include "core/text.h"
#include "options/setting.h"
#include "os/descriptor.h"
#include "pilot/recipe.h"
#include "stages/all/table.h"
#include "tune/options.h"

namespace shakedown::cli {
namespace {

std::string as_roff(const std::string& text) {
  return "\\&" + replace_all(replace_all(replace_all(text, "\\", "\\e"), "-", "\\-"), "'", "\\(aq");
}

std::string man_page() {
  std::string page = fmt::format(
      ".TH SHAKEDOWN 1 \"\" \"shakedown {}\"\n.nh\n.ad l\n.SH NAME\nshakedown \\- {}\n"
      ".SH SYNOPSIS\n.B shakedown\n.I COMMAND\n[\\fIOPTIONS\\fR]\n",
      SHAKEDOWN_VERSION, what_shakedown_is);
  for (const CommandGroup& group : command_groups()) {
    page += fmt::format(".SH \"{}\"\n", group.question);
    for (const Command& command : group.commands) {
      page += fmt::format(".SS \"{}\"\n{}. For example:\n.IP\n{}\n", as_roff(usage_of(command)),
                          as_roff(command.summary), as_roff("shakedown " + command.example));
      for (const OptionGroup& options : grouped_options(command)) {
        for (const Option& option : options.options) {
          page += fmt::format(".TP\n\\fB{}\\fR\n{}\n", as_roff(as_typed(option)),
                              as_roff(described(option)));
        }
      }
    }
  }
  return page + fmt::format(
                    ".SH EXIT STATUS\n{}\n.SH SEE ALSO\nThe manual is installed in "
                    "share/doc/shakedown, beside the program's bin folder.\n",
                    exit_codes);
}

std::string commands_page() {
  std::string page =
      "# Commands\n\nThis page is made by `shakedown manual commands` from the program's own "
      "declarations. Each command that gives an answer also takes `--json`.\n";
  for (const CommandGroup& group : command_groups()) {
    page += "\n## " + group.question + "\n";
    for (const Command& command : group.commands) {
      page += fmt::format("\n### {}\n\n{}.\n\n```text\nshakedown {}\n```\n", command.name,
                          command.summary, command.example);
      std::string head = "\n| Option | Meaning |\n|---|---|\n";
      for (const OptionGroup& options : grouped_options(command)) {
        for (const Option& option : options.options) {
          if (option.name == "--json") continue;
          page += std::exchange(head, "") + fmt::format("| `{}` | {} |\n",
                                                        replace_all(as_typed(option), "|", "\\|"),
                                                        replace_all(described(option), "|", "\\|"));
        }
      }
    }
  }
  return page;
}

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
[tune]
[supervise]
checkpoints = {}
provider = {}
)";
  for (const std::string& name : stages::table_names()) text += "[" + name + "]\n";
  return text;
}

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
      page +=
          fmt::format("| `{}` | {} | {} |\n", setting.key, replace_all(setting.help, "|", "\\|"),
                      usual.empty() ? "" : "`" + usual + "`");
    }
  };
  watch_tables(list, [] {
    pilot::parse_recipe_without_target("", recipe_with_every_table());
    tune::read_tune_options("", recipe_with_every_table());
  });
  return page;
}

}  // namespace

Command manual_command() {
  return {
      .name = "manual",
      .summary = "Print a page that is made from the declarations",
      .example = "manual man",
      .options = {{.name = "PAGE", .help = "man, commands or recipe-keys", .required = true}},
      .pass_through =
          [](const Arguments& arguments) {
            const std::map<std::string, std::string (*)()> pages = {
                {"man", man_page}, {"commands", commands_page}, {"recipe-keys", recipe_keys_page}};
            const std::string name = arguments.choice("PAGE", {"man", "commands", "recipe-keys"});
            return os::write_all(STDOUT_FILENO, pages.at(name)()) ? 0 : 4;
          },
      .internal = true};
}

}  // namespace shakedown::cli

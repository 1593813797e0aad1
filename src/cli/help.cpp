// The help, the man page and the manual's reference pages, made from the declarations.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "cli/commands.h"
#include "core/text.h"
#include "options/setting.h"
#include "os/descriptor.h"
#include "pilot/recipe.h"
#include "stages/all/table.h"
#include "tune/options.h"

namespace shakedown::cli {
namespace {

constexpr const char* what_shakedown_is = "the acceptance test for rented GPU training capacity";
constexpr const char* exit_codes =
    "0 done or accept, 1 reject, 2 bad input, 3 inconclusive, 4 could not run.";
constexpr std::size_t help_width = 100;

// The text starts in `column`, and goes on there when the line is full.
std::string help_row(const std::string& name, std::size_t column, const std::string& text) {
  std::string done;
  std::string line = "  " + name + " ";
  for (const std::string_view word : split_words(text)) {
    if (line.size() > column && line.size() + word.size() >= help_width) {
      done += std::exchange(line, "") + "\n";
    }
    line.resize(std::max(line.size() + 1, column), ' ');
    line += word;
  }
  return done + line + "\n";
}

bool is_everyday(const Command& command, const Option& option) {
  const std::string own_part = command.example.substr(0, command.example.find(" -- "));
  return option.required || !option.name.starts_with("--") ||
         std::ranges::count(split_words(own_part), option.name) > 0;
}

std::string as_typed(const Option& option) {
  return option.name + (option.value.empty() ? "" : " " + option.value) +
         (option.many ? "..." : "");
}

std::string described(const Option& option) {
  if (option.fallback.empty()) return option.help;
  return fmt::format("{} (default: {})", option.help, option.fallback);
}

std::string usage_of(const Command& command) {
  std::string usage = command.name;
  for (const Option& option : command.options) {
    if (option.required) {
      usage += " " + as_typed(option);
    } else if (!option.name.starts_with("--")) {
      usage += " [" + as_typed(option) + "]";
    }
  }
  usage += " [OPTIONS]";
  if (!command.takes_command) return usage;
  return usage + (command.command_is_optional ? " [-- COMMAND...]" : " -- COMMAND...");
}

// First the everyday ones, which are those that are required or stand in the command's example.
std::vector<Option> listed_options(const Command& command) {
  std::vector<Option> options = command.options;
  std::stable_partition(options.begin(), options.end(),
                        [&](auto& option) { return is_everyday(command, option); });
  if (command.answer.run) options.push_back({"--json", "", "Print one JSON object"});
  return options;
}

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
      for (const Option& option : listed_options(command)) {
        page += fmt::format(".TP\n\\fB{}\\fR\n{}\n", as_roff(as_typed(option)),
                            as_roff(described(option)));
      }
    }
  }
  return page + fmt::format(
                    ".SH EXIT STATUS\n{}\n.SH SEE ALSO\nThe manual is installed in "
                    "share/doc/shakedown, beside the program's bin folder.\n",
                    exit_codes);
}

std::string as_cell(const std::string& text) { return replace_all(text, "|", "\\|"); }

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
      for (const Option& option : listed_options(command)) {
        if (option.name == "--json") continue;
        page += fmt::format("{}| `{}` | {} |\n", std::exchange(head, ""), as_cell(as_typed(option)),
                            as_cell(described(option)));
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
      page += fmt::format("| `{}` | {} | {} |\n", setting.key, as_cell(setting.help),
                          usual.empty() ? "" : "`" + usual + "`");
    }
  };
  watch_tables(list, [] {
    pilot::parse_recipe_without_target("", recipe_with_every_table());
    tune::read_tune_options("", recipe_with_every_table());
  });
  return page;
}

int print_manual_page(const Arguments& arguments) {
  const std::string name = arguments.choice("PAGE", {"man", "commands", "recipe-keys"});
  const auto page = name == "man"        ? man_page
                    : name == "commands" ? commands_page
                                         : recipe_keys_page;
  return os::write_all(STDOUT_FILENO, page()) ? 0 : 4;
}

}  // namespace

std::string overview() {
  std::string text = fmt::format(
      "shakedown: {}\n\nUsage: shakedown COMMAND [OPTIONS]\n"
      "New here? `shakedown demo` shows it all on this machine, with no GPU.\n",
      what_shakedown_is);
  for (const CommandGroup& group : command_groups()) {
    text += "\n" + group.question + "\n";
    for (const Command& command : group.commands)
      text += help_row(command.name, 20, command.summary);
  }
  return text + fmt::format(
                    "\nStart with the first command of a group. `shakedown COMMAND --help` says "
                    "more.\nExit codes: {}\n",
                    exit_codes);
}

std::string help_of(const Command& command) {
  std::string everyday;
  std::string more;
  for (const Option& option : listed_options(command)) {
    const bool is_first = option.name != "--json" && is_everyday(command, option);
    (is_first ? everyday : more) += help_row(as_typed(option), 30, described(option));
  }
  const std::string head =
      fmt::format("{}.\n\nUsage: shakedown {}\n", command.summary, usage_of(command));
  const std::string example = "\nExample:\n  shakedown " + command.example + "\n";
  if (everyday.empty() && more.empty()) return head + example;
  if (everyday.empty() || more.empty()) return head + "\nOptions:\n" + everyday + more + example;
  return head + "\nEveryday options:\n" + everyday + example + "\nMore options:\n" + more;
}

Command manual_command() {
  return {.name = "manual",
          .summary = "Print a page that is made from the declarations",
          .example = "manual man",
          .options = {{.name = "PAGE", .help = "man, commands or recipe-keys", .required = true}},
          .pass_through = print_manual_page,
          .internal = true};
}

}  // namespace shakedown::cli

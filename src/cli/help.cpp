#include "cli/help.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"

namespace shakedown::cli {
namespace {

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

}  // namespace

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

std::vector<OptionGroup> grouped_options(const Command& command) {
  std::vector<OptionGroup> groups = {{"Everyday options"}, {"More options"}};
  for (const Option& option : command.options) {
    groups[is_everyday(command, option) ? 0 : 1].options.push_back(option);
  }
  if (command.answer.run) groups[1].options.push_back({"--json", "", "Print one JSON object"});
  std::erase_if(groups, [](const OptionGroup& group) { return group.options.empty(); });
  if (groups.size() == 1) groups[0].title = "Options";
  return groups;
}

std::string overview(const std::vector<CommandGroup>& groups) {
  std::string text = fmt::format(
      "shakedown: {}\n\nUsage: shakedown COMMAND [OPTIONS]\n"
      "New here? `shakedown demo` shows it all on this machine, with no GPU.\n",
      what_shakedown_is);
  for (const CommandGroup& group : groups) {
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
  std::string text =
      fmt::format("{}.\n\nUsage: shakedown {}\n", command.summary, usage_of(command));
  std::string example = "\nExample:\n  shakedown " + command.example + "\n";
  for (const OptionGroup& group : grouped_options(command)) {
    text += "\n" + group.title + ":\n";
    for (const Option& option : group.options)
      text += help_row(as_typed(option), 30, described(option));
    text += std::exchange(example, "");
  }
  return text + example;
}

}  // namespace shakedown::cli

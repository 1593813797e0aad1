// The only file that sees CLI11, whose header is slow to compile.
#include "options/parse.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "core/text.h"

namespace shakedown {
namespace {

CLI::Option* declare_option(CLI::App& app, const Option& option) {
  const bool is_switch = option.name.starts_with("--") && option.value.empty();
  if (is_switch) return app.add_flag(option.name);
  CLI::Option* declared = app.add_option(option.name)->required(option.required);
  if (option.many) declared->expected(1, -1)->allow_extra_args()->take_all();
  return declared;
}

std::string advice_for(const Command& command, const std::vector<std::string>& words) {
  std::vector<std::string> names = {"--json", "--help"};
  for (const Option& option : command.options) names.push_back(option.name);
  std::string see_help = "see `shakedown " + command.name + " --help`";
  for (const std::string& word : words) {
    if (!word.starts_with("--")) continue;
    const std::string typed = word.substr(0, word.find('='));
    const std::optional<std::string> meant = closest(typed, names);
    if (meant && *meant != typed) return "did you mean " + *meant + "? If not, " + see_help;
  }
  return see_help;
}

}  // namespace

std::optional<Arguments> parse_arguments(const Command& command, std::vector<std::string> words) {
  Arguments arguments;
  const auto dashes = command.takes_command ? std::ranges::find(words, "--") : words.end();
  if (dashes != words.end()) arguments.command.assign(dashes + 1, words.end());
  words.erase(dashes, words.end());

  CLI::App app;
  std::vector<Option> options = command.options;
  if (command.answer.run) options.push_back({.name = "--json"});
  std::map<std::string, CLI::Option*> declared;
  for (const Option& option : options) {
    declared[option.name] = declare_option(app, option);
    if (!option.fallback.empty()) arguments.fallbacks[option.name] = option.fallback;
  }
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw bad_input({}, error.what(), advice_for(command, words));
  }
  for (const auto& [name, option] : declared) {
    if (option->count() > 0) arguments.typed[name] = option->results();
  }
  if (command.takes_command && !command.command_is_optional && arguments.command.empty()) {
    throw bad_input({}, "no command to run",
                    "give it after --, as in: shakedown " + command.example);
  }
  return arguments;
}

}  // namespace shakedown

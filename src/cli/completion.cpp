#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "cli/commands.h"
#include "core/text.h"

namespace shakedown::cli {
namespace {

struct Completions {
  std::vector<std::string> commands;
  std::vector<std::string> flags = {"--help"};
};

// By the words typed so far: "", "plan", "plan cost".
std::map<std::string, Completions> completions_by_prefix() {
  std::map<std::string, Completions> all = {{"", {.flags = {"--help", "--version"}}}};
  for (const Command& command : all_commands()) {
    if (command.internal) continue;
    std::string prefix;
    for (const std::string_view word : split_words(command.name)) {
      std::vector<std::string>& next = all[prefix].commands;
      if (std::ranges::count(next, word) == 0) next.emplace_back(word);
      prefix += (prefix.empty() ? "" : " ") + std::string(word);
    }
    std::vector<std::string>& flags = all[prefix].flags;
    if (command.answer.run) flags.emplace_back("--json");
    for (const Option& option : command.options) {
      if (option.name.starts_with("--")) flags.push_back(option.name);
    }
  }
  return all;
}

// Where it offers nothing, the shell offers files.
constexpr const char* bash_completion = R"(_shakedown() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} commands flags depth i
  for ((i = 1; i < COMP_CWORD; i++)); do [[ ${{COMP_WORDS[i]}} == -- ]] && return; done
  for ((depth = COMP_CWORD > 2 ? 2 : COMP_CWORD - 1; depth >= 0; depth--)); do
    local typed=
    for ((i = 1; i <= depth; i++)); do typed="${{typed:+$typed }}${{COMP_WORDS[i]}}"; done
    case $typed in
{}      *) continue ;;
    esac
    break
  done
  if [[ $word == -* ]]; then
    COMPREPLY=($(compgen -W "$flags" -- "$word"))
  elif ((COMP_CWORD == depth + 1)); then
    COMPREPLY=($(compgen -W "$commands" -- "$word"))
  fi
}}
complete -o default -F _shakedown shakedown
)";

std::string bash_script() {
  std::string cases;
  for (const auto& [prefix, next] : completions_by_prefix()) {
    cases += fmt::format("      '{}') commands='{}' flags='{}' ;;\n", prefix,
                         join(next.commands, " "), join(next.flags, " "));
  }
  return fmt::format(fmt::runtime(bash_completion), cases);
}

std::string fish_script() {
  std::string script;
  for (const auto& [prefix, next] : completions_by_prefix()) {
    const auto offer = [&](const std::string& pattern, const std::string& what) {
      script += fmt::format(
          "complete -c shakedown -n 'string match -qr -- \"^{}\" (string join \" \" -- x "
          "(commandline -opc)[2..] .)' {}\n",
          pattern, what);
    };
    const std::string typed = prefix.empty() ? "x " : "x " + prefix + " ";
    if (!next.commands.empty()) offer(typed + "[.]", "-f -a '" + join(next.commands, " ") + "'");
    // The flags of `plan` are not those of `plan cost`.
    const std::string others =
        next.commands.empty() ? "" : "(?!(" + join(next.commands, "|") + ") )";
    offer(typed + others, "-l " + replace_all(join(next.flags, " "), " --", " -l ").substr(2));
  }
  return script;
}

struct Completion {
  std::string shell;
  std::string script;
};
SHAKEDOWN_FIELDS(Completion, shell, script)

Answer<Completion> answer_completion(const Arguments& arguments) {
  const std::string shell = arguments.choice("SHELL", {"bash", "zsh", "fish"});
  std::string script = shell == "fish" ? fish_script() : bash_script();
  if (shell == "zsh") script.insert(0, "autoload -U +X bashcompinit && bashcompinit\n");
  return {{shell, script}, {Preformatted{script}}};
}

}  // namespace

Command completion_command() {
  return {.name = "completion",
          .summary = "Print the script that completes commands and flags in a shell",
          .example = "completion bash > ~/.local/share/bash-completion/completions/shakedown",
          .options = {{.name = "SHELL", .help = "bash, zsh or fish", .required = true}},
          .answer = answer_completion};
}

}  // namespace shakedown::cli

#include "pilot/save_targets.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <vector>

#include "core/json.h"
#include "core/text.h"
#include "os/files.h"

namespace shakedown::pilot {
namespace {

constexpr std::string_view fresh_folder = "/dev/null/scratch";
constexpr int deepest_nesting = 3;

// "--output_dir", "checkpoint.folder", "SAVE_DIR" and their like.
bool names_a_save_target(const std::string& name) {
  static const RE2 saves{
      R"((?i)-o|-*(?:.*[._-])?(?:save|out|output|checkpoints?|ckpt|dirpath|)"
      R"((?:save|out|output|checkpoints?|ckpt|chkpt|dump|exp|explicit_log|default_root|results?)"
      R"(|experiment|run)(?:[._-](?:model|root))?)"
      R"([._-]?(?:dir|directory|path|folder|root|to|file))|--work[_-]dir)"};
  static const RE2 reads{
      R"((?i)load|resume|restore|init|pretrain|from|teacher|tokenizer|ckpt_path)"};
  static const RE2 writes{R"((?i)^-*save[._-]|pretrain[._-]out)"};
  return RE2::FullMatch(name, saves) &&
         (!RE2::PartialMatch(name, reads) || RE2::PartialMatch(name, writes));
}

// As written, with their quotes. The end of a command is an empty word.
std::vector<std::string> raw_words(std::string text) {
  static const RE2 comment{R"((?m)(^|\s)#.*$|\\\n)"};
  static const RE2 word{R"(((?:[^\s'"\\;&|<>()`]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+)|[;&|\n])"};
  static const RE2 working_folder{R"(\$\(pwd\)|`pwd`)"};
  static const RE2 quoted_option{R"(^["'](-[\w.-]+)["']$)"};
  static const RE2 quoted_name{R"(^(["'])([-+]*[\w.-]+=)(\S*)$)"};
  RE2::GlobalReplace(&text, comment, " ");
  RE2::GlobalReplace(&text, working_folder, "${PWD}");
  re2::StringPiece rest{text};
  std::vector<std::string> words;
  for (std::string found; RE2::FindAndConsume(&rest, word, &found);) {
    RE2::Replace(&found, quoted_option, R"(\1)");
    RE2::Replace(&found, quoted_name, R"(\2\1\3)");
    words.push_back(found);
  }
  return words;
}

bool is_safe_to_expand(const std::string& word) {
  return !word.empty() && !contains(word, "$(") && !contains(word, "`") && !contains(word, "$[");
}

bool is_shell_script(const os::Path& path) {
  static const RE2 suffix{R"(\.(?:sh|bash|sbatch|slurm))"};
  static const RE2 first_line{R"(^#!.*sh\b)"};
  constexpr std::uintmax_t largest_script = 1 << 20;
  if (RE2::FullMatch(path.extension().string(), suffix)) return true;
  std::error_code absent;
  return !path.has_extension() && std::filesystem::is_regular_file(path, absent) &&
         std::filesystem::file_size(path, absent) < largest_script &&
         RE2::PartialMatch(os::read_file(path).value_or(""), first_line);
}

class ProbeWriter {
 public:
  explicit ProbeWriter(os::Path directory) : directory_(std::move(directory)) {}

  void assign(const std::string& name, const std::string& word, bool may_be_target) {
    if (is_safe_to_expand(word)) run(name + "=" + word);
    if (may_be_target) look_at(name, word);
  }

  void read_shell(const std::string& text, int depth) {
    static const RE2 assignment{R"((?s)([-+]*[\w.-]+)=(.*))"};
    static const RE2 variable{R"([A-Za-z_]\w*)"};
    const std::vector<std::string> words = raw_words(text);
    for (auto word = words.begin(); word != words.end(); ++word) {
      const std::string next = word + 1 == words.end() ? "" : word[1];
      std::string name;
      std::string value = *word;
      if (RE2::FullMatch(*word, assignment, &name, &value)) {
        // A script's own variables count where it passes them on.
        const bool is_option = depth == 0 || name != to_upper(name);
        if (RE2::FullMatch(name, variable)) assign(name, value, is_option);
        if (!RE2::FullMatch(name, variable)) look_at(name, value);
      } else if (*word == "cd" && is_safe_to_expand(next)) {
        run("cd " + next + " || cd /proc");
        std::error_code absent;
        if (std::filesystem::is_directory(path_of(next), absent)) directory_ = path_of(next);
      } else if (word->starts_with('-') && !next.starts_with('-')) {
        look_at(*word, next);
      }
      if (depth == deepest_nesting) continue;
      if (value.size() > 2 && contains(value, " ") && (value[0] == '"' || value[0] == '\'')) {
        read_shell(value.substr(1, value.size() - 2), depth + 1);
      } else if (is_shell_script(path_of(value))) {
        pass_arguments({word + 1, std::find(word + 1, words.end(), "")});
        const os::Path outer = directory_;
        read_shell(os::read_file(path_of(value)).value_or(""), depth + 1);
        directory_ = outer;
      } else if (value.ends_with(".yaml") || value.ends_with(".yml") || value.ends_with(".toml") ||
                 value.ends_with(".json")) {
        configurations_.push_back(path_of(value).string());
      }
    }
  }

  std::string finish() {
    static const RE2 entry{R"re((?m)(?:^|[{,]) *"?([\w.-]+)"? *[:=] *["']?([^\s"',#{}]+))re"};
    static const RE2 in_section{
        R"re((?m)^ *\[?(checkpoints?|ckpt|output|save)[\]:] *\n(?:.*[:=] *\S.*\n| *\n)*?)re"
        R"re( *(dir|directory|folder|path) *[:=] *["']?([^\s"',#{}]+))re"};
    // An option overrules the file.
    for (const std::string& file :
         saves_to_scratch_ ? std::vector<std::string>{} : configurations_) {
      const std::string text = os::read_file(file).value_or("");
      re2::StringPiece rest{text};
      for (std::string name, path; RE2::FindAndConsume(&rest, entry, &name, &path);) {
        look_at(name, shell_quote(path));
      }
      rest = text;
      for (std::string section, name, path;
           RE2::FindAndConsume(&rest, in_section, &section, &name, &path);) {
        look_at(section + "." + name, shell_quote(path));
      }
    }
    return has_target_ ? script_ + "true\n" : "";
  }

 private:
  static std::string to_upper(std::string text) {
    std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::toupper(c); });
    return text;
  }

  os::Path path_of(std::string word) const {
    static const RE2 here{R"(^\$\{?PWD\}?/)"};
    std::erase_if(word, [](char c) { return c == '"' || c == '\''; });
    RE2::Replace(&word, here, "");
    return directory_ / word;
  }

  // A statement that was misread must not end the rest.
  void run(const std::string& statement) {
    script_ += "command eval " + shell_quote(statement) + "\n";
  }

  void pass_arguments(std::vector<std::string> words) {
    std::ranges::replace_if(words, std::not_fn(is_safe_to_expand), "''");
    run("set -- " + join(words, " "));
  }

  void look_at(const std::string& option, const std::string& word) {
    if (!names_a_save_target(option) || !is_safe_to_expand(word)) return;
    if (contains(word, fresh_folder) || contains(word, "SHAKEDOWN_SCRATCH")) {
      saves_to_scratch_ = true;
      return;
    }
    has_target_ = true;
    run(fmt::format("look {} {}", shell_quote(option), word));
  }

  os::Path directory_;
  std::string script_ = R"(look() {
  case $2 in *.pt | *.pth | *.ckpt | *.bin | *.safetensors | *.pkl | *.tar | *.h5 | *.keras)
    [ -e "$2" ] ;; *) [ -d "$2" ] ;; esac &&
    [ "$PWD" != /proc -o -z "${2##/*}" ] && printf '%s\t%s\n' "$1" "$2"
}
)";
  std::vector<std::string> configurations_;
  bool has_target_ = false;
  bool saves_to_scratch_ = false;
};

}  // namespace

std::string save_target_probe(const job::JobSpec& job, const Placement& side) {
  const auto* command = std::get_if<std::string>(&job.work);
  if (command == nullptr) return "";
  const auto filled = [&](const std::string& text) {
    return replace_all(replace_all(text, "{scratch}", fresh_folder), "{placement}", side.name);
  };
  ProbeWriter writer{job.directory};
  writer.assign("SHAKEDOWN_SCRATCH", std::string(fresh_folder), false);
  for (const auto& [name, value] : side.env) writer.assign(name, shell_quote(filled(value)), true);
  writer.read_shell(filled(*command), 0);
  return writer.finish();
}

}  // namespace shakedown::pilot

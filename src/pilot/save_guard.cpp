#include "pilot/save_guard.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <functional>

#include "core/text.h"
#include "fleet/gang.h"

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

  void assign(const std::string& name, const std::string& word) {
    if (is_safe_to_expand(word)) run(name + "=" + word);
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

  void read_shell(const std::string& text, int depth) {
    static const RE2 assignment{R"((?s)([-+]*[\w.-]+)=(.*))"};
    static const RE2 variable{R"([A-Za-z_]\w*)"};
    static const RE2 lower_case{"[a-z]"};
    const std::vector<std::string> words = raw_words(text);
    for (auto word = words.begin(); word != words.end(); ++word) {
      const std::string next = word + 1 == words.end() ? "" : word[1];
      std::string name;
      std::string value = *word;
      if (RE2::FullMatch(*word, assignment, &name, &value)) {
        // A script's own variables count where it passes them on.
        const bool is_variable = RE2::FullMatch(name, variable);
        if (is_variable) assign(name, value);
        if (!is_variable || depth == 0 || RE2::PartialMatch(name, lower_case)) look_at(name, value);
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

// A shell script that prints "OPTION<tab>PATH" for each existing folder or checkpoint file that the
// job would save into. It follows the command's variables and `cd`, and the scripts and
// configuration files that it names, and runs none of them. Empty if the job names no such place.
std::string save_target_probe(const job::JobSpec& job, const Placement& side) {
  const auto* command = std::get_if<std::string>(&job.work);
  if (command == nullptr) return "";
  const auto filled = [&](const std::string& text) {
    return replace_all(replace_all(text, "{scratch}", fresh_folder), "{placement}", side.name);
  };
  ProbeWriter writer{job.directory};
  writer.assign("SHAKEDOWN_SCRATCH", std::string(fresh_folder));
  for (const auto& [name, value] : side.env) {
    writer.assign(name, shell_quote(filled(value)));
    writer.look_at(name, shell_quote(filled(value)));
  }
  writer.read_shell(filled(*command), 0);
  return writer.finish();
}

constexpr Seconds save_probe_limit{60};

void refuse_found_target(const Recipe& recipe, std::string_view line, const std::string& place) {
  const std::size_t tab = line.find('\t');
  if (tab == std::string_view::npos) return;
  throw bad_input(
      recipe.job.where,
      fmt::format("the job would save into {} (by {}), which exists {}; its runs could overwrite a "
                  "real checkpoint, or resume from one",
                  in_quotes(line.substr(tab + 1)), line.substr(0, tab), place),
      "point it at {scratch}, a fresh folder for each run; if this is meant, or the job only reads "
      "there, " +
          std::string(recipe.purpose == Purpose::pilot ? "set overwrite = true under [job]"
                                                       : "add --overwrite"));
}

void refuse_saves_on_hosts(const Setup& setup, const Placement& side) {
  const job::JobSpec& job = setup.recipe.job.spec;
  const std::string probe = save_target_probe(job, side);
  if (probe.empty()) return;
  // The pilot itself reports a host that cannot be reached.
  fleet::Fleet fleet{launcher_of(setup.recipe), side.hosts, {.keep_going = true}};
  fleet::Gang gang{fleet};
  for (const Host& host : side.hosts) {
    if (fleet.is_lost(host.name)) continue;
    gang.start(host.name, {{fleet.facts(host.name).shell, "-c", probe}, {}, job.directory}, "");
  }
  const auto refuse = [&](const std::string& host, const fleet::OutputLine& line) {
    if (!line.on_stderr) refuse_found_target(setup.recipe, line.text, "on " + host);
  };
  if (!gang.listen(os::Deadline{save_probe_limit}, {.on_line = refuse})) {
    throw could_not_run("a host cannot tell whether the folder that the job saves into exists",
                        "check the file system that holds it");
  }
}

}  // namespace

void refuse_saves_on_this_machine(const Recipe& recipe) {
  const job::JobSpec& job = recipe.job.spec;
  std::error_code absent;
  // Without a directory, only the hosts know where the job starts.
  const std::string start =
      std::filesystem::is_directory(job.directory, absent) ? job.directory : "/proc";
  for (const auto& side : {recipe.baseline, std::optional(recipe.candidate)}) {
    if (recipe.job.overwrite || !side) continue;
    const std::string probe = save_target_probe(job, {.name = side->name, .env = side->env});
    if (probe.empty()) continue;
    const std::string found =
        os::run({{"/bin/sh", "-c", probe}, {}, start}, save_probe_limit).output;
    refuse_found_target(recipe, split(found, '\n').front(), "already");
  }
}

void refuse_harmful_saves(const Setup& setup, const os::Path& out) {
  if (setup.recipe.job.overwrite) return;
  std::error_code absent;
  if (is_run_directory(out) && !std::filesystem::is_empty(out / "output", absent) && !absent)
    return;
  refuse_saves_on_this_machine(setup.recipe);
  for (const Placement& side : setup.placements.sides()) refuse_saves_on_hosts(setup, side);
}

}  // namespace shakedown::pilot

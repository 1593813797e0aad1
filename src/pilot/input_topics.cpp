#include "pilot/input_topics.h"

#include <re2/re2.h>

#include <array>
#include <set>
#include <utility>

#include "core/json.h"
#include "core/text.h"
#include "pilot/freeze.h"
#include "records/recipe_secrets.h"

namespace shakedown::pilot {
namespace {

const std::string command_input = "job.command";

const std::string& topic_of_input(const std::string& name) {
  static const std::array<std::pair<RE2, const std::string*>, 6> rules = {{
      {R"(job\.(replay\.collectives|trace|parallel\.\w+_bytes))", &topic::collective_sizes},
      {R"(job\.(parallel\..*|per)|cluster\.slots)", &topic::parallel_sizes},
      {R"(\w+ host \d+|(baseline|candidate)\.(hosts.*|order)|cluster\.(zones.*|topology))",
       &topic::topology},
      {R"(\w+ image .*|(\w+\.)?(env\..*|image|settings\.software)|cluster\..*)", &topic::software},
      {R"((\w+\.)?settings\.(storage_location|data_snapshot)|job\.scratch)", &topic::storage},
      {R"((\w+\.)?settings\..*|job\.(replay\..*|command|directory)|the digest of .*)",
       &topic::model},
  }};
  for (const auto& [pattern, found] : rules) {
    if (RE2::FullMatch(name, pattern)) return *found;
  }
  return topic::method;
}

const std::string& topic_of_flag(const std::string& flag) {
  static const RE2 parallel{
      R"((?i).*(parallel|nproc|nnodes|ntasks|num.(gpus|nodes|processes)).*|-+(n|np)|)"
      R"(-*([\w.]+\.)?(tp|pp|dp|cp|ep)([-_](size|degree))?)"};
  static const RE2 variable{"[A-Z][A-Z0-9_]*"};
  if (RE2::FullMatch(flag, parallel)) return topic::parallel_sizes;
  return RE2::FullMatch(flag, variable) ? topic::software : topic::model;
}

std::vector<std::string> words_of_command(const std::string& stored) {
  const Json parsed = try_json_text(stored);
  const std::string command = parsed.is_string() ? parsed.get<std::string>() : stored;
  std::vector<std::string> words;
  for (const std::string_view word : split_words(command)) {
    if (word != "\\") words.emplace_back(word);
  }
  return words;
}

// Each flag or NAME= with the words that follow it; the words before any are under "the program".
FrozenInputs flags_of_command(const std::vector<std::string>& words) {
  const std::string program = "the program";
  FrozenInputs flags;
  std::string owner = program;
  const auto add = [&](const std::string& name, std::string_view word) {
    std::string& value = flags[name];
    value += (value.empty() || word.empty() ? "" : " ") + std::string(word);
  };
  for (const std::string_view word : words) {
    const bool is_flag = word.starts_with('-') && !parse_finite(word);
    if (const std::size_t equals = word.find('='); equals != std::string_view::npos) {
      add(std::string(word.substr(0, equals)), word.substr(equals + 1));
      owner = program;
    } else if (is_flag) {
      owner = word;
      add(owner, "");
    } else {
      add(word.ends_with(".py") || word.ends_with(".sh") ? program : owner, word);
    }
  }
  for (auto& [name, value] : flags) value = value.empty() ? "set" : value;
  return flags;
}

template <typename Visit>
void each_changed_input(const FrozenInputs& before, const FrozenInputs& now, const Visit& visit) {
  std::set<std::string, decltype(&natural_less)> names(natural_less);
  for (const FrozenInputs* side : {&before, &now}) {
    for (const auto& [name, value] : *side) names.insert(name);
  }
  for (const std::string& name : names) {
    const auto only = [&](const FrozenInputs& inputs) {
      return inputs.contains(name) ? FrozenInputs{{name, inputs.at(name)}} : FrozenInputs{};
    };
    for (const std::string& text : changes_between(only(before), only(now))) visit(name, text);
  }
}

}  // namespace

std::vector<InputChange> sort_changes(const FrozenInputs& before, const FrozenInputs& now) {
  std::vector<InputChange> changes;
  each_changed_input(before, now, [&](const std::string& name, const std::string& text) {
    if (name != command_input || !before.contains(name) || !now.contains(name)) {
      changes.push_back({topic_of_input(name), name, text});
      return;
    }
    const std::size_t count = changes.size();
    const std::vector<std::string> old_words = words_of_command(before.at(name));
    const std::vector<std::string> new_words = words_of_command(now.at(name));
    each_changed_input(
        flags_of_command(old_words), flags_of_command(new_words),
        [&](const std::string& flag, const std::string& change) {
          changes.push_back({topic_of_flag(flag), name, "in the command, " + change});
        });
    if (changes.size() == count &&
        are_same_but_for_seals(join(old_words, " "), join(new_words, " ")) == false) {
      changes.push_back({topic::model, name, "the command's words are in another order"});
    }
  });
  return changes;
}

std::vector<std::string> job_changes(const FrozenInputs& before, const FrozenInputs& now) {
  std::vector<std::string> texts;
  for (const InputChange& change : sort_changes(before, now)) {
    const bool is_work = change.topic == topic::model || change.topic == topic::parallel_sizes ||
                         change.topic == topic::collective_sizes;
    const bool is_where = change.input == "job.directory" || change.input == "job.trace";
    if (is_work && !is_where && !contains(change.input, "settings.")) texts.push_back(change.text);
  }
  return texts;
}

bool is_job_start_input(const std::string& name) {
  static const RE2 start{
      R"(job\.(command|directory|per|pattern|step_file|warmup|measure|start_limit|stall_limit)|)"
      R"(the digest of .*)"};
  return RE2::FullMatch(name, start);
}

bool is_host_input(const std::string& name) {
  static const RE2 host{R"(\w+ host \d+)"};
  return RE2::FullMatch(name, host);
}

}  // namespace shakedown::pilot

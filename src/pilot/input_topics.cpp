#include "pilot/input_topics.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/json.h"
#include "core/text.h"
#include "records/recipe_secrets.h"

namespace shakedown::pilot {
namespace {

const std::string& topic_of_input(const std::string& name) {
  static const std::array<std::pair<RE2, const std::string*>, 6> rules = {{
      {R"(job\.(replay\.collectives|trace|parallel\.\w+_bytes))", &topic::collective_sizes},
      {R"(job\.(parallel\..*|per)|cluster\.slots)", &topic::parallel_sizes},
      {R"(\w+ host \d+|(baseline|candidate)\.(hosts.*|order)|cluster\.(zones.*|topology))",
       &topic::topology},
      {R"(\w+ image .*|(\w+\.)?(env\..*|image|settings\.software)|cluster\..*)", &topic::software},
      {R"((\w+\.)?settings\.(storage_location|data_snapshot)|job\.scratch)", &topic::storage},
      {R"((\w+\.)?settings\..*|job\.(replay\..*|command|directory)|the (digest of|placeholder) .*)",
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

std::optional<bool> is_same_input(const std::string& old, const std::string& now) {
  // The first release stored a plain digest of the whole script.
  static const RE2 script("[0-9a-f]{12} (withheld-[0-9a-f]+)");
  std::string sealed;
  if (old == now) return true;
  if (!contains(old, " ") && RE2::FullMatch(now, script, &sealed)) {
    return are_same_but_for_seals("withheld-" + old, sealed);
  }
  return are_same_but_for_seals(old, now);
}

std::vector<InputChange> changed_inputs(const FrozenInputs& before, const FrozenInputs& now) {
  std::vector<InputChange> changes;
  const auto note = [&](const std::string& name, const std::string& how) {
    changes.push_back({topic_of_input(name), name, name + how});
  };
  for (const auto& [name, old] : before) {
    if (!now.contains(name)) {
      note(name, " was " + old + " and is now gone");
    } else if (is_same_input(old, now.at(name)) == false) {
      note(name, " was " + old + " and is now " + now.at(name));
    }
  }
  for (const auto& [name, value] : now) {
    if (!before.contains(name)) note(name, " is new: " + value);
  }
  std::ranges::stable_sort(changes, natural_less, &InputChange::input);
  return changes;
}

}  // namespace

std::vector<std::string> changes_between(const FrozenInputs& before, const FrozenInputs& now) {
  std::vector<std::string> texts;
  for (const InputChange& change : changed_inputs(before, now)) texts.push_back(change.text);
  return texts;
}

std::vector<std::string> inputs_under_another_key(const FrozenInputs& before,
                                                  const FrozenInputs& now) {
  std::vector<std::string> names;
  for (const auto& [name, old] : before) {
    if (now.contains(name) && !is_same_input(old, now.at(name)).has_value()) names.push_back(name);
  }
  return names;
}

std::vector<InputChange> sort_changes(const FrozenInputs& before, const FrozenInputs& now) {
  std::vector<InputChange> changes;
  for (const InputChange& change : changed_inputs(before, now)) {
    const std::string& name = change.input;
    if (name != "job.command" || !before.contains(name) || !now.contains(name)) {
      changes.push_back(change);
      continue;
    }
    const std::vector<std::string> old_words = words_of_command(before.at(name));
    const std::vector<std::string> new_words = words_of_command(now.at(name));
    const auto flags = changed_inputs(flags_of_command(old_words), flags_of_command(new_words));
    for (const InputChange& flag : flags)
      changes.push_back({topic_of_flag(flag.input), name, "in the command, " + flag.text});
    if (flags.empty() &&
        are_same_but_for_seals(join(old_words, " "), join(new_words, " ")) == false) {
      changes.push_back({topic::model, name, "the command's words are in another order"});
    }
  }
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
      R"(job\.(command|directory|per|step_(pattern|file|clock)|warmup|measure|(start|stall)_limit)|)"
      R"(the digest of .*)"};
  return RE2::FullMatch(name, start);
}

}  // namespace shakedown::pilot

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "compare/offer.h"
#include "core/text.h"
#include "pilot/input_topics.h"
#include "records/recipe_secrets.h"
#include "verdict/judge.h"
#include "verdict/policy_names.h"

namespace shakedown::compare {
namespace {

struct Unlike {
  // What --allow calls it.
  std::string name;
  std::string text;
  bool changes_work = true;
};

Unlike unlike_variable(const std::string& name) {
  return {verdict::variable_prefix + name, "the variable " + name + " differs",
          verdict::names_the_work(name)};
}

// Each provider keeps the scripts somewhere else.
FrozenInputs without_script_folders(const FrozenInputs& inputs) {
  static const RE2 script(R"([\w./+-]*/([\w.+-]+\.(?:py|sh|ya?ml|gin))\b)");
  FrozenInputs plain;
  for (const auto& input : inputs) {
    std::string name = input.first;
    std::string value = input.second;
    RE2::GlobalReplace(name == "job.command" ? &value : &name, script, "\\1");
    plain[name] = value;
  }
  return plain;
}

// Changes are worded for a before and an after.
std::string side_by_side(std::string text) {
  static const RE2 changed("(?s)^(.*?) was (.*) and is now (.*)$");
  static const RE2 added("(?s)^(.*?) is new: (.*)$");
  RE2::Replace(&text, added, R"(\1 was absent and is now \2)");
  RE2::Replace(&text, changed, R"(\1 is \2 in one and \3 in the other)");
  return replace_all(text, " gone in the other", " absent in the other");
}

void add_unlike_recipes(const Source& one, const Source& other, std::vector<Unlike>& found) {
  static const RE2 assignment(R"(in the command, (\w+) .*)");
  static const RE2 follows_hardware(R"(job\.(directory|trace|parallel\..*|replay\.backend))");
  const FrozenInputs left = without_script_folders(one.frozen);
  const FrozenInputs right = without_script_folders(other.frozen);
  for (const pilot::InputChange& change : pilot::sort_changes(left, right)) {
    const std::string& input = change.input;
    if (std::string name;
        change.topic == pilot::topic::software && RE2::FullMatch(change.text, assignment, &name)) {
      found.push_back(unlike_variable(name));
    }
    const bool is_work =
        change.topic == pilot::topic::model || change.topic == pilot::topic::collective_sizes;
    if (!is_work || contains(input, "settings.") || RE2::FullMatch(input, follows_hardware))
      continue;
    const bool is_unseen_script =
        input.starts_with("the digest of") && !(left.contains(input) && right.contains(input));
    if (is_unseen_script) continue;
    // A replay's compute time stands for the accelerator.
    found.push_back(input == "job.replay.compute"
                        ? Unlike{input, "the replays' compute times differ", false}
                        : Unlike{verdict::allow_other_job, side_by_side(change.text)});
  }
}

void add_unlike_runs(const Source& one, const Source& other, std::vector<Unlike>& found) {
  static const std::set<std::string> may_differ = {setting::warmup, setting::world_size,
                                                   setting::gradient_accumulation,
                                                   setting::storage_location, setting::software};
  Evidence pair{
      .plan = {.baseline = one.evidence.plan.candidate, .candidate = other.evidence.plan.candidate},
      .runs = one.evidence.runs};
  for (JobRun& run : pair.runs) run.placement = baseline_name;
  pair.runs.insert(pair.runs.end(), other.evidence.runs.begin(), other.evidence.runs.end());
  for (const Difference& difference : verdict::judge(pair).differences) {
    const std::string& name = difference.setting;
    if (difference.allowed || may_differ.contains(name)) continue;
    if (!name.starts_with(verdict::variable_prefix)) {
      // Without samples, the verdict takes all tokens of a step for its sequence length.
      const std::string subject =
          difference.baseline.ends_with("a step") ? "work" : replace_all(name, "_", " ");
      found.push_back({name, fmt::format("the {} is {} in one and {} in the other", subject,
                                         difference.baseline, difference.candidate)});
    } else if (are_same_but_for_seals(difference.baseline, difference.candidate) != true) {
      Unlike variable = unlike_variable(name.substr(name.find('.') + 1));
      if (!are_same_but_for_seals(difference.baseline, difference.candidate).has_value()) {
        variable = {name, name + " was withheld under two keys, and may differ", false};
      }
      found.push_back(variable);
    }
  }
}

}  // namespace

std::vector<std::string> require_like_work(const Source& one, const Source& other,
                                           const std::vector<std::string>& allowed) {
  // An offer without runs gets no figures, so there is nothing to hold against it.
  if (one.evidence.runs.empty() || other.evidence.runs.empty()) return {};
  std::vector<Unlike> found;
  add_unlike_runs(one, other, found);
  add_unlike_recipes(one, other, found);
  std::vector<std::string> others;
  for (const Unlike& unlike : found) {
    if (unlike.changes_work && std::ranges::count(allowed, unlike.name) == 0) {
      throw bad_input(
          {other.folder},
          fmt::format("{} and {} did not do the same work: {}", one.name, other.name, unlike.text),
          "run the same job on each; or, if that does not change what a token is worth, "
          "pass --allow " +
              unlike.name);
    }
    others.push_back(unlike.text);
  }
  return others;
}

}  // namespace shakedown::compare

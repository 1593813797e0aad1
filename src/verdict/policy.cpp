#include "verdict/policy.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "core/text.h"
#include "options/setting.h"
#include "verdict/rules.h"

namespace shakedown::verdict {
namespace {

// A log's name and the text may both hold "=", so each run's names are tried as a prefix.
void add_explanation(const std::string& typed, Evidence& evidence) {
  std::vector<std::string> keys;
  for (const JobRun& run : evidence.runs) {
    const std::string& key = keys.emplace_back(run_key(run));
    for (const std::string& name : {key, run.log.source}) {
      if (!typed.starts_with(name + "=")) continue;
      const std::string text(trim(std::string_view(typed).substr(name.size() + 1)));
      if (text.empty()) {
        throw bad_input({"--explain"}, "the explanation for " + name + " is empty",
                        "say after the = what caused the failure; the report quotes it");
      }
      evidence.plan.policy.explanations[key] = text;
      if (failures_of(run, evidence.runs).empty()) {
        evidence.plan.warnings.push_back(
            fmt::format("{} shows no failure, but is explained as \"{}\".", name, text));
      }
      return;
    }
  }
  throw bad_input({"--explain"}, in_quotes(typed) + " does not start with a run and =",
                  "write RUN=TEXT, where RUN is a log as given or one of " + list_briefly(keys));
}

// The range refuses 95 for 0.95, which would reject every candidate, and 0.10 for "10% more".
Binding as_policy_ratio(double& target, double least, double most) {
  const auto set = [&target, least, most](const OptionValue& value) {
    target = value.is_flag() ? value.number(least, most) : value.positive_number();
    if (value.is_flag() || (target >= least && target < most)) return;
    throw value.wrong(fmt::format("cannot be {}: it is the candidate over the baseline", target),
                      "write a ratio: 0.95 for 5% less, 1.10 for 10% more");
  };
  return {"RATIO", set, fmt::format("{}", target)};
}

Binding as_target_rate(std::optional<double>& target) {
  return {"RATE", [&target](const OptionValue& value) {
            target = value.is_flag() ? value.number(0, 1e15) : value.positive_number();
          }};
}

SettingList policy_settings(Policy& policy) {
  const auto add_allowances = [&policy](const OptionValue& names) {
    for (const OptionValue& name : names.items())
      policy.allow.push_back(name.parsed(allowance_name));
  };
  const auto limit_recovery = [&policy](const OptionValue& limit) {
    policy.max_recovery_s = limit.positive_duration().count();
  };
  const auto add_explanations = [&policy](const OptionValue& table) {
    static const RE2 run_name("(baseline|candidate):[1-9][0-9]*");
    for (const auto& [run, text] : table.members()) {
      if (!RE2::FullMatch(run, run_name)) {
        throw text.wrong("does not name a run",
                         R"(write "candidate:2" = "what caused its failure")");
      }
      policy.explanations[run] = text.text();
    }
  };
  return {
      {"min_throughput_ratio", as_policy_ratio(policy.min_throughput_ratio, 0, 10),
       "Least useful throughput, over the baseline's"},
      {"max_p95_ratio", as_policy_ratio(policy.max_p95_ratio, 0.25, 100),
       "Largest p95 step time, over the baseline's"},
      {"max_unexplained_failures", as_count(policy.max_unexplained_failures, 0),
       "Failures a side that need no explanation"},
      {"repetitions", as_count(policy.repetitions, 1, 1000), "Runs a side that a verdict needs"},
      {"min_tokens_per_s", as_target_rate(policy.min_tokens_per_s),
       "An absolute target for the candidate"},
      {"min_samples_per_s", as_target_rate(policy.min_samples_per_s),
       "An absolute target for the candidate"},
      {"rule", as_name(policy.rule), "interval, or plain to judge without bounds"},
      {"windows", as_count(policy.windows, 1, 1000),
       "Split each run into N windows that count as repetitions"},
      {"allow",
       {"SETTING", add_allowances, "", true},
       "A setting or env.NAME that may differ, or p95 to judge without an unknown p95"},
      {"max_recovery",
       {"TIME", limit_recovery},
       "The longest that the drill may take",
       Scope::recipe_only},
      {"explanations",
       {"TABLE", add_explanations},
       "The causes of failed runs",
       Scope::recipe_only}};
}

}  // namespace

const std::vector<std::string>& guarded_settings() {
  static const std::vector<std::string> names = {
      setting::warmup,          setting::global_batch,     setting::gradient_accumulation,
      setting::sequence_length, setting::precision,        setting::checkpoint_policy,
      setting::data_snapshot,   setting::storage_location, setting::world_size,
      setting::software};
  return names;
}

std::string allowance_name(std::string_view typed) {
  std::string name = replace_all(replace_all(to_lower(trim(typed)), "-", "_"), " ", "_");
  if (name == "warm_up") return setting::warmup;
  std::vector<std::string> valid = guarded_settings();
  valid.insert(valid.end(), {allow_unknown_p95, allow_missing_clock, allow_other_job});
  if (std::ranges::find(valid, name) != valid.end()) return name;
  static const RE2 variable(R"(env\.(\S+)|([A-Z][A-Z0-9_]*))");
  if (std::string prefixed, bare;
      RE2::FullMatch(std::string(trim(typed)), variable, &prefixed, &bare)) {
    return variable_prefix + prefixed + bare;
  }
  const std::optional<std::string> meant = closest(name, valid);
  throw bad_input(
      {}, in_quotes(typed) + " is not something that can be allowed",
      fmt::format("{}use one of {}, or env.NAME for a variable",
                  meant ? "did you mean " + *meant + "? If not, " : "", join(valid, ", ")));
}

bool allows(const Policy& policy, std::string_view name) {
  return std::ranges::any_of(
      policy.allow, [&](const std::string& typed) { return allowance_name(typed) == name; });
}

std::string run_key(const JobRun& run) {
  return fmt::format("{}:{}", run.placement, run.repetition);
}

bool names_the_work(const std::string& variable) {
  static const RE2 work(
      "(?i)(.*_)?(MODEL|LAYERS?|HIDDEN|BATCH|GBS|SEQ|SEQLEN|PRECISION|DTYPE|FP8|PARAMS)(_.*)?");
  static const RE2 place_or_split("(?i).*(DIR|PATH|HOME|ROOT|CACHE|MICRO|PARALLEL).*");
  return RE2::FullMatch(variable, work) && !RE2::FullMatch(variable, place_or_split);
}

std::vector<Option> policy_options() {
  Policy usual;
  std::vector<Option> options = flags_of(policy_settings(usual));
  options.push_back(
      {.name = "--explain",
       .value = "RUN=TEXT",
       .help = "Explain a run's failures; RUN is its log, or a name such as candidate:2",
       .many = true});
  return options;
}

void apply_policy_options(const Arguments& arguments, Evidence& evidence) {
  read_flags(policy_settings(evidence.plan.policy), arguments);
  for (const std::string& typed : arguments.all("--explain")) add_explanation(typed, evidence);
}

Policy read_policy_table(const OptionValue& table) {
  Policy policy;
  read_table(policy_settings(policy), table);
  return policy;
}

}  // namespace shakedown::verdict

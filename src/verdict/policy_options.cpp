#include "verdict/policy_options.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "core/text.h"
#include "options/setting.h"
#include "verdict/failures.h"
#include "verdict/policy_names.h"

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

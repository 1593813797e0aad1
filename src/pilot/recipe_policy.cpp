#include <re2/re2.h>

#include "core/json.h"
#include "pilot/recipe_tables.h"
#include "verdict/policy_names.h"

namespace shakedown::pilot {
namespace {

// 95 for 0.95 would reject every candidate, and 110 for 1.10 would pass every one.
double read_policy_ratio(const OptionValue& value, double least, double most) {
  const double ratio = value.positive_number();
  if (ratio >= least && ratio < most) return ratio;
  throw value.wrong(
      "cannot be " + to_text(value.json()) + ": it is the candidate over the baseline",
      "write a ratio: 0.95 for 5% less, 1.10 for 10% more");
}

std::map<std::string, std::string> read_explanations(const OptionValue& table) {
  static const RE2 run_name("(baseline|candidate):[1-9][0-9]*");
  std::map<std::string, std::string> explanations;
  for (const auto& [run, text] : table.members()) {
    if (!RE2::FullMatch(run, run_name)) {
      throw text.wrong("does not name a run", R"(write "candidate:2" = "what caused its failure")");
    }
    explanations[run] = text.text();
  }
  return explanations;
}

}  // namespace

Policy read_policy_table(const OptionValue& table) {
  table.allow_only({"min_throughput_ratio", "max_p95_ratio", "max_unexplained_failures",
                    "repetitions", "min_tokens_per_s", "min_samples_per_s", "rule", "allow",
                    "windows", "explanations", "max_recovery"});
  Policy policy;
  if (const auto ratio = table.find("min_throughput_ratio")) {
    policy.min_throughput_ratio = read_policy_ratio(*ratio, 0, 10);
  }
  if (const auto ratio = table.find("max_p95_ratio")) {
    policy.max_p95_ratio = read_policy_ratio(*ratio, 0.25, 100);
  }
  if (const auto most = table.find("max_unexplained_failures")) {
    policy.max_unexplained_failures = most->count(0);
  }
  if (const auto runs = table.find("repetitions")) {
    policy.repetitions = static_cast<int>(runs->integer(1, 1000));
  }
  if (const auto rate = table.find("min_tokens_per_s"))
    policy.min_tokens_per_s = rate->positive_number();
  if (const auto rate = table.find("min_samples_per_s"))
    policy.min_samples_per_s = rate->positive_number();
  if (const auto rule = table.find("rule")) policy.rule = rule->choice({"interval", "plain"});
  if (const auto allow = table.find("allow")) {
    for (const OptionValue& item : allow->items()) {
      policy.allow.push_back(item.parsed(verdict::allowance_name));
    }
  }
  if (const auto windows = table.find("windows")) {
    policy.windows = static_cast<int>(windows->integer(1, 1000));
  }
  if (const auto limit = table.find("max_recovery")) {
    policy.max_recovery_s = limit->positive_duration().count();
  }
  if (const auto texts = table.find("explanations"))
    policy.explanations = read_explanations(*texts);
  return policy;
}

}  // namespace shakedown::pilot

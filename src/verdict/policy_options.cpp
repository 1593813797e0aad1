#include "verdict/policy_options.h"

#include <fmt/format.h>

#include "core/text.h"
#include "verdict/policy_names.h"
#include "verdict/run_end.h"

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

}  // namespace

std::vector<Option> policy_options() {
  const Policy usual;
  const auto with_default = [](const char* help, const auto& value) {
    return fmt::format("{} (default {})", help, value);
  };
  return {
      {"--min-throughput-ratio", "RATIO",
       with_default("Least useful throughput, over the baseline's", usual.min_throughput_ratio)},
      {"--max-p95-ratio", "RATIO",
       with_default("Largest p95 step time, over the baseline's", usual.max_p95_ratio)},
      {"--max-unexplained-failures", "N",
       with_default("Failures a side that need no explanation", usual.max_unexplained_failures)},
      {"--repetitions", "N", with_default("Runs a side that a verdict needs", usual.repetitions)},
      {"--min-tokens-per-s", "RATE", "An absolute target for the candidate"},
      {"--min-samples-per-s", "RATE", "An absolute target for the candidate"},
      {"--rule", "RULE", with_default("interval, or plain to judge without bounds", usual.rule)},
      {"--windows", "N", "Split each run into N windows that count as repetitions"},
      {.name = "--allow",
       .value = "SETTING",
       .help = "A setting or env.NAME that may differ, or p95 to judge without an unknown p95",
       .many = true},
      {.name = "--explain",
       .value = "RUN=TEXT",
       .help = "Explain a run's failures; RUN is its log, or a name such as candidate:2",
       .many = true}};
}

void apply_policy_options(const Arguments& arguments, Evidence& evidence) {
  Policy& policy = evidence.plan.policy;
  const auto take_number = [&](const char* flag, auto& value, double least, double most) {
    if (arguments.has(flag)) value = arguments.number(flag, least, most);
  };
  const auto take_count = [&](const char* flag, int& value, int least, int most) {
    if (arguments.has(flag)) value = static_cast<int>(arguments.integer(flag, least, most));
  };
  // The ranges refuse a percentage typed as a ratio, and 0.10 meant as "10% more".
  take_number("--min-throughput-ratio", policy.min_throughput_ratio, 0, 10);
  take_number("--max-p95-ratio", policy.max_p95_ratio, 0.25, 100);
  take_number("--min-tokens-per-s", policy.min_tokens_per_s, 0, 1e15);
  take_number("--min-samples-per-s", policy.min_samples_per_s, 0, 1e15);
  take_count("--max-unexplained-failures", policy.max_unexplained_failures, 0, 1'000'000);
  take_count("--repetitions", policy.repetitions, 1, 1000);
  take_count("--windows", policy.windows, 1, 1000);
  if (arguments.has("--rule")) policy.rule = arguments.choice("--rule", {"interval", "plain"});
  for (const std::string& typed : arguments.list("--allow")) {
    policy.allow.push_back(located({"--allow"}, [&] { return allowance_name(typed); }));
  }
  for (const std::string& typed : arguments.all("--explain")) add_explanation(typed, evidence);
}

}  // namespace shakedown::verdict

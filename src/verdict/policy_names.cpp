#include "verdict/policy_names.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "core/error.h"
#include "core/text.h"

namespace shakedown::verdict {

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

}  // namespace shakedown::verdict

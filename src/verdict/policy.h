#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "options/arguments.h"
#include "options/value.h"
#include "records/evidence.h"

// The options of a policy, and the names by which it refers to settings and runs.
namespace shakedown::verdict {

// Besides a setting, a policy can allow an unknown p95, and runs of which only some have a clock.
constexpr const char* allow_unknown_p95 = "p95";
constexpr const char* allow_missing_clock = "clock";
// Also the placements' setting that says how the jobs of two pilots differ.
constexpr const char* allow_other_job = "job";

// Before the name of a variable of the placements' environment.
constexpr const char* variable_prefix = "env.";

// The settings that the comparability guard compares.
const std::vector<std::string>& guarded_settings();

// "Global-Batch" gives "global_batch", and "GRAD_ACCUM" gives "env.GRAD_ACCUM". Throws a bad-input
// Error, without a place, that lists the valid names.
std::string allowance_name(std::string_view typed);

bool allows(const Policy& policy, std::string_view name);

// Such as MODEL_SIZE. No log shows a model's size, so a variable's name is all there is to go by.
bool names_the_work(const std::string& variable);

// The run's key among a policy's explanations: "candidate:2".
std::string run_key(const JobRun& run);

// A flag for each value of a Policy.
std::vector<Option> policy_options();

// Puts the flags that were typed over the plan's policy. Allowances and explanations add to it.
void apply_policy_options(const Arguments& arguments, Evidence& evidence);

// A recipe's [policy].
Policy read_policy_table(const OptionValue& table);

}  // namespace shakedown::verdict

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "records/job_run.h"
#include "records/policy.h"

// The names by which a policy refers to settings and runs.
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

}  // namespace shakedown::verdict

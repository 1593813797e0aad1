#pragma once

#include <string>
#include <vector>

#include "records/run_directory.h"

// Sorts the differences between two pilots' frozen inputs by what they are about.
namespace shakedown::pilot {

namespace topic {
inline const std::string model = "model";
inline const std::string parallel_sizes = "parallel-sizes";
inline const std::string collective_sizes = "collective-sizes";
inline const std::string topology = "topology";
inline const std::string software = "software";
inline const std::string storage = "storage";
// How a stage measures, or how its result is judged.
inline const std::string method = "method";
}  // namespace topic

struct InputChange {
  std::string topic;
  // The frozen input's name.
  std::string input;
  std::string text;
};

// One line for each input that differs.
std::vector<std::string> changes_between(const FrozenInputs& before, const FrozenInputs& now);
// Those in which a change would not show, since another user's key sealed what they withhold.
std::vector<std::string> inputs_under_another_key(const FrozenInputs& before,
                                                  const FrozenInputs& now);

// The job's command is compared flag by flag.
std::vector<InputChange> sort_changes(const FrozenInputs& before, const FrozenInputs& now);

// Those that make it another job, apart from the settings that a verdict compares anyway.
std::vector<std::string> job_changes(const FrozenInputs& before, const FrozenInputs& now);

// How the job is started and read, which the stages before it do not depend on.
bool is_job_start_input(const std::string& name);

}  // namespace shakedown::pilot

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What the name of a file or folder says about it.
namespace shakedown::checkpoints {

bool may_be_checkpoint(const std::string& name, bool is_folder);
bool is_temporary_name(const std::string& name);
// `markers` are the user's; without any, the common names count.
bool is_marker_name(const std::string& name, const std::vector<std::string>& markers);
std::optional<std::int64_t> step_in_name(const std::string& path);
// Only beside a step, which may begin again in each epoch.
std::optional<std::int64_t> epoch_in_name(const std::string& name);
// Of the file that each rank of Hugging Face's Trainer or Accelerate writes last.
std::optional<std::int64_t> rank_in_name(const std::string& name);
// Without the folders before it.
std::string last_part_of(const std::string& name);
// The same for names that differ only in their numbers.
std::string shape_of_name(std::string name);

}  // namespace shakedown::checkpoints

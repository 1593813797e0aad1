#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "records/checkpoint.h"

// A job's checkpoint folder, as it is on disk and as it is understood.
namespace shakedown::checkpoints {

inline const std::string set_aside_folder = ".shakedown-set-aside";
inline const std::string restoring_folder = ".shakedown-restoring";
inline const std::string megatron_pointer = "latest_checkpointed_iteration.txt";
// Megatron-Bridge resumes by the second, a copy of the first in the checkpoint that it names.
inline const std::string bridge_state_file = "train_state.pt";
inline const std::string bridge_pointer = "latest_train_state.pt";
inline const std::string trainer_state_file = "trainer_state.json";
inline const std::string orbax_suffix = ".orbax-checkpoint-tmp";
// Begins the text of a pointer that is a symbolic link.
inline const std::string link_prefix = "-> ";

struct FileFacts {
  bool is_folder = false;
  std::uint64_t size_bytes = 0;
  std::optional<double> born_s;
  double changed_s = 0;
};

struct Contents {
  // A file that lacks its end.
  std::optional<std::string> cut_off;
  std::optional<std::int64_t> lightning_step;
};

struct FolderEntry {
  // With its name, sizes and times.
  Checkpoint found;
  std::string shape;
  bool is_folder = false;
  // The paths in it, down to the second level.
  std::map<std::string, FileFacts> inside;
  Contents contents;
};

struct Pointer {
  std::string name;
  std::string text;
  double changed_s = 0;
};

struct FolderSurvey {
  // From the checkpoint folder: empty, or with a slash at its end.
  std::string path;
  std::vector<FolderEntry> entries;
  std::optional<Pointer> pointer;
  // Now or at an earlier look, a name had Orbax's temporary suffix.
  bool uses_orbax = false;
  // The folders that trainers make for their checkpoints, such as lightning_logs/version_0.
  std::vector<FolderSurvey> below;
};

struct LayoutRules {
  // Empty: the common names.
  std::vector<std::string> markers;
  bool renamed = false;
  // Names whose saving is known to be over, so that no file is still to come.
  std::set<std::string> vouched_for;
};
SHAKEDOWN_FIELDS(LayoutRules, markers, renamed, vouched_for)

struct FolderView {
  bool exists = false;
  CheckpointList checkpoints;
  CheckpointList set_aside;
  // Its writer was ended before it named the newest finished checkpoint.
  bool pointer_is_stale = false;
  // Why nothing can be written there.
  std::optional<std::string> fault;
  std::optional<std::uint64_t> free_bytes;
};
SHAKEDOWN_FIELDS(FolderView, exists, checkpoints, set_aside, pointer_is_stale, fault, free_bytes)

// Unless `afresh`, checkpoints that have long been unchanged are not walked again.
FolderSurvey survey_folder(const std::filesystem::path& root, bool afresh,
                           const std::string& below = "");
// Its name, sizes and times as they are now.
Checkpoint measure_checkpoint(const std::filesystem::path& folder, const std::string& name);
std::string read_pointer(const std::filesystem::path& path);
CheckpointList recognise_checkpoints(const FolderSurvey& survey, const LayoutRules& rules);

}  // namespace shakedown::checkpoints

#pragma once

#include "checkpoints/host/folder.h"

namespace shakedown::checkpoints {

// Knows the checkpoints of Hugging Face's Trainer, Accelerate, Lightning, torchtitan and
// Megatron-Bridge by their files, and by what those beside them have.
class TrainerLayouts {
 public:
  TrainerLayouts(const FolderSurvey& survey, const LayoutRules& rules)
      : survey_(survey), rules_(rules) {}

  // Leaves one of another layout unknown.
  void judge(const FolderEntry& entry, Checkpoint& checkpoint) const;

 private:
  // The others whose names differ only in their numbers.
  std::vector<const FolderEntry*> siblings_of(const FolderEntry& entry) const;
  bool a_sibling_has(const FolderEntry& entry, const std::string& file) const;
  bool is_vouched_for(const FolderEntry& entry) const;
  std::optional<std::string> what_ranks_lack(const FolderEntry& entry) const;

  void by_hugging_face(const FolderEntry& entry, Checkpoint& checkpoint) const;
  void by_accelerate(const FolderEntry& entry, Checkpoint& checkpoint) const;
  void by_lightning(const FolderEntry& entry, Checkpoint& checkpoint) const;
  void by_torchtitan(const FolderEntry& entry, Checkpoint& checkpoint) const;
  void by_megatron_bridge(const FolderEntry& entry, Checkpoint& checkpoint) const;

  const FolderSurvey& survey_;
  const LayoutRules& rules_;
};

// PyTorch's distributed checkpoint, in the entry or in its folder `below`.
void judge_dcp(const FolderEntry& entry, const std::string& below, const std::string& layout,
               Checkpoint& checkpoint);

}  // namespace shakedown::checkpoints

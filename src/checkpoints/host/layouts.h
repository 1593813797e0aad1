#pragma once

#include "checkpoints/host/folder.h"

// The rules by which recognise_checkpoints() judges. Each leaves one of another layout unknown.
namespace shakedown::checkpoints {

inline void conclude(Checkpoint& checkpoint, bool finished, std::string layout,
                     std::string evidence) {
  checkpoint.state = finished ? CheckpointState::finished : CheckpointState::unfinished;
  checkpoint.layout = std::move(layout);
  checkpoint.evidence = std::move(evidence);
}

// Knows the checkpoints of Hugging Face's Trainer, Accelerate, Lightning, torchtitan and
// Megatron-Bridge by their files, and by what those beside them have.
void judge_by_trainer(const FolderSurvey& survey, const LayoutRules& rules,
                      const FolderEntry& entry, Checkpoint& checkpoint);
// PyTorch's distributed checkpoint, in the entry or in its folder `below`.
void judge_dcp(const FolderEntry& entry, const std::string& below, const std::string& layout,
               Checkpoint& checkpoint);

}  // namespace shakedown::checkpoints

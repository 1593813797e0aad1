#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"

// Times are seconds since 1970.
namespace shakedown {

SHAKEDOWN_ENUM(CheckpointState, unknown, unfinished, finished)

// In the evidence against a checkpoint that only the times of its files speak against.
inline const std::string is_newer_than_its = " is newer than its ";

// A file or folder in, or by its path below, the job's checkpoint folder.
struct Checkpoint {
  std::string name;
  std::optional<std::int64_t> step;
  CheckpointState state = CheckpointState::unknown;
  // "marker", "dcp", "megatron", "deepspeed", "orbax", "nemo", "renamed", "torch", or a
  // trainer's: "huggingface", "accelerate", "lightning", "torchtitan" or "megatron-bridge".
  std::optional<std::string> layout;
  // Why it has that state.
  std::string evidence;
  // The file that says that it is finished, from the checkpoint folder.
  std::optional<std::string> marker;
  // The file that names the checkpoint to resume from, and what it holds to name this one.
  std::optional<std::string> pointer;
  std::optional<std::string> pointer_text;
  std::uint64_t files = 0;
  std::uint64_t size_bytes = 0;
  // By the file system's clock.
  double began_s = 0;
  double changed_s = 0;

  bool finished() const { return state == CheckpointState::finished; }
};
SHAKEDOWN_FIELDS(Checkpoint, name, step, state, layout, evidence, marker, pointer, pointer_text,
                 files, size_bytes, began_s, changed_s)

// Oldest first.
using CheckpointList = std::vector<Checkpoint>;

}  // namespace shakedown

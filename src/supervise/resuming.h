#pragma once

#include "core/units.h"
#include "supervise/state.h"

// A job that fails as it resumes may have a damaged checkpoint, or storage that is away for a
// while.
namespace shakedown::supervise {

struct Resumption {
  // The next start is needed to tell the two apart, so it is made even if the retries are spent.
  bool is_owed = false;
  // It tries the checkpoint before. Only if that one works is the newer shown not to load.
  bool falls_back = false;
  Seconds wait{0};
};

Resumption next_resumption(const State& state, bool retries_are_spent);

}  // namespace shakedown::supervise

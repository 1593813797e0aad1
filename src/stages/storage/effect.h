#pragma once

#include <map>
#include <vector>

#include "records/collective.h"
#include "records/evidence.h"

namespace shakedown::storage {

// One collective at one size, with storage traffic off and on.
struct StorageEffect {
  std::string collective;
  std::uint64_t size_bytes = 0;
  Distribution off_time_us;
  Distribution on_time_us;
  // Of the medians.
  double slowdown_ratio = 0;
};
SHAKEDOWN_FIELDS(StorageEffect, collective, size_bytes, off_time_us, on_time_us, slowdown_ratio)

// For the rows that both sweeps have.
std::vector<StorageEffect> storage_effects(const CollectiveSweep& off, const CollectiveSweep& on);

// By placement, with an entry for each whose storage was measured.
using StorageEffects = std::map<std::string, std::vector<StorageEffect>>;
StorageEffects storage_effects_by_side(const Evidence& evidence);

}  // namespace shakedown::storage

#pragma once

#include <vector>

#include "document/table.h"
#include "records/collective.h"
#include "records/storage.h"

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

// A column for each placement.
Table storage_rate_table(const std::vector<StorageResult>& results);
Table storage_host_table(const StorageResult& result);
Table storage_effect_table(const std::vector<StorageEffect>& effects);
// What was measured, and where.
std::string storage_method(const StorageResult& result);

}  // namespace shakedown::storage

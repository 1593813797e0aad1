#pragma once

#include "document/table.h"
#include "records/storage.h"
#include "stages/storage/effect.h"

namespace shakedown::storage {

// A column for each placement.
Table storage_rate_table(const std::vector<StorageResult>& results);
Table storage_host_table(const StorageResult& result);
Table storage_effect_table(const std::vector<StorageEffect>& effects);
// What was measured, and where.
std::string storage_method(const StorageResult& result);

}  // namespace shakedown::storage

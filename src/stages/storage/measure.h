#pragma once

#include <functional>

#include "fleet/fleet.h"
#include "records/storage.h"
#include "stages/storage/options.h"

namespace shakedown::storage {

// Throws an Error that names the first host without it.
void require_storage_directory(fleet::Fleet& fleet, const Hosts& hosts,
                               const std::string& directory);

// `sweep`, if given, is run with the traffic on. Whatever fails is the result's `failure`.
StorageResult measure_storage(fleet::Fleet& fleet, const Placement& placement,
                              const StorageOptions& options,
                              const std::function<CollectiveSweep()>& sweep);

}  // namespace shakedown::storage

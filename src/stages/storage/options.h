#pragma once

#include <optional>
#include <string>

#include "core/units.h"
#include "options/setting.h"
#include "stage/context.h"

namespace shakedown::storage {

struct StorageOptions {
  // On the hosts. Empty: the job's scratch folder.
  std::string directory;
  // Each rank writes this much and reads it back, but stops either after `duration`. The defaults
  // depend on whether the hosts are real.
  std::optional<Bytes> size;
  std::optional<Seconds> duration;
  // Caps each host's writes, and its reads, beside the collectives and the job.
  std::optional<Bandwidth> load_rate;
  bool during_job = false;
  // The recipe has a [storage] table.
  bool asked_for = false;
};

SettingList settings_of(StorageOptions& options);

// Fills in the size and duration. Hosts that only stand in for real ones get a short test.
StorageOptions with_storage_defaults(StorageOptions options, bool hosts_are_real);
StorageOptions storage_options_of(const stage::Context& context);

}  // namespace shakedown::storage

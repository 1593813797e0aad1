#pragma once

#include <vector>

#include "os/files.h"
#include "records/host_output.h"
#include "records/preflight.h"

// What `preflight --out` writes for people and their scripts.
namespace shakedown::preflight {

// Throws if results could not be written there, or would replace files that are not preflight's.
void prepare_preflight_folder(const os::Path& folder);
// The results, the hosts that passed, those to exclude, and JUnit XML.
void write_preflight_files(const os::Path& folder, const std::vector<HostOutput>& hosts,
                           const PreflightResult& result);

}  // namespace shakedown::preflight

#pragma once

#include <string>
#include <vector>

#include "os/files.h"
#include "records/host_output.h"

// The hosts' output, as preflight saves it and as people do.
namespace shakedown::preflight {

constexpr const char* preflight_results_file = "preflight.json";
constexpr const char* raw_output_folder = "raw";

// `folder` holds a folder for each host, or is the --out of a preflight. Files are
// told by their content; those that are not understood are named in `warnings`.
std::vector<HostOutput> read_saved_output(const os::Path& folder,
                                          std::vector<std::string>& warnings);

// In place of what an earlier run saved.
void save_raw_output(const os::Path& folder, const std::vector<HostOutput>& hosts);

}  // namespace shakedown::preflight

#pragma once

#include "options/command.h"
#include "records/evidence.h"

namespace shakedown::imports {

Command verdict_command();

// Adds what the paths hold to the sides of a comparison; the baseline may have none. A path is a
// file, a folder, a run directory (its candidate) or RUN_DIR:baseline. A file that is named must be
// readable; one that is only found in a folder is listed as passed over.
void import_sides(const std::vector<std::string>& baseline,
                  const std::vector<std::string>& candidate,
                  const std::optional<std::string>& pattern, Evidence& evidence);

// The run directory of RUN_DIR or RUN_DIR:PLACEMENT.
std::optional<std::string> pilot_folder_in(const std::string& path);

}  // namespace shakedown::imports

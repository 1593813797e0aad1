#pragma once

#include <string_view>
#include <vector>

#include "records/link_runs.h"
#include "text/text_source.h"

namespace shakedown::formats {

bool claims_osu(std::string_view head);
// A run for each title line.
std::vector<OsuRun> read_osu(TextSource& text);

}  // namespace shakedown::formats

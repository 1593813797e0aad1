#pragma once

#include <string_view>
#include <vector>

#include "records/link_runs.h"
#include "text/text_source.h"

namespace shakedown::formats {

bool claims_ping(std::string_view head);
// The ping of iputils, BusyBox, BSD or macOS.
std::vector<PingRun> read_ping(TextSource& text);

}  // namespace shakedown::formats

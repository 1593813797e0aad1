#pragma once

#include <string_view>
#include <vector>

#include "records/link_runs.h"
#include "text/text_source.h"

namespace shakedown::formats {

bool claims_sockperf(std::string_view head);
// The client of `ping-pong` or `under-load`.
std::vector<SockperfRun> read_sockperf(TextSource& text);

}  // namespace shakedown::formats

#pragma once

#include <string_view>
#include <vector>

#include "records/link_runs.h"
#include "text/text_source.h"

namespace shakedown::formats {

bool claims_iperf3(std::string_view head);
// A client or a server, as text, --json or --json-stream.
std::vector<IperfRun> read_iperf3(TextSource& text);

}  // namespace shakedown::formats

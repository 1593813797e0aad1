#pragma once

#include <vector>

#include "formats/tool_json.h"
#include "records/link_runs.h"

namespace shakedown::formats {

// A whole --json document is a run. An event of --json-stream starts a run or adds to the last.
void read_iperf3_document(const ToolDocument& document, std::vector<IperfRun>& runs);

}  // namespace shakedown::formats

#pragma once

#include <string_view>

#include "records/link_runs.h"
#include "text/text_source.h"

namespace shakedown::formats {

bool claims_nvbandwidth(std::string_view head);
// The text output. A test that ran several times, or on several hosts, is one test.
NvbandwidthReport read_nvbandwidth(TextSource& text);

}  // namespace shakedown::formats

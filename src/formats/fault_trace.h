#pragma once

#include <string_view>

#include "records/fault_trace.h"
#include "text/text_source.h"

namespace shakedown::formats {

bool claims_fault_trace(std::string_view head);
// A JSON list of fault_start and fault_end events, or one event a line. It holds at least one
// fault.
FaultTrace read_fault_trace(TextSource& source);

}  // namespace shakedown::formats

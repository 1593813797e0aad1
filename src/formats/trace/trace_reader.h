#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "records/trace.h"
#include "text/text_source.h"

// PyTorch profiler traces: Chrome trace JSON, one rank a file.
namespace shakedown::formats {

inline const std::string trace_kind = "trace";

bool is_trace(std::string_view head);

// Streams. A file that is cut off gives an incomplete summary.
TraceSummary read_trace(TextSource& text);

// Each path is a trace, or a folder with traces somewhere in it.
std::vector<TraceSummary> read_traces(const std::vector<std::string>& paths);

// `traces` must not be empty.
JobProfile profile_of(std::vector<TraceSummary> traces, const std::string& placement = "");

}  // namespace shakedown::formats

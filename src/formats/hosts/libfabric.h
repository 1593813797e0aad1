#pragma once

#include <string_view>

#include "records/libfabric.h"
#include "text/text_source.h"

namespace shakedown::formats {

bool claims_libfabric(std::string_view head);
// Any program prints these under FI_LOG_LEVEL, and their errors are routine.
bool is_libfabric_debug_line(std::string_view line);
// The output of fi_info (plain, -v, -l or --version) and of fi_pingpong.
LibfabricReport read_libfabric(TextSource& text);

}  // namespace shakedown::formats

#pragma once

#include <string_view>

#include "records/dcgm.h"
#include "text/text_source.h"

namespace shakedown::formats {

bool claims_dcgm(std::string_view head);
// The table or JSON of `dcgmi diag`. Other text gives a report without tests.
DcgmReport read_dcgm(TextSource& text);

}  // namespace shakedown::formats

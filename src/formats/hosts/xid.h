#pragma once

#include <string_view>

#include "records/xid.h"
#include "text/text_source.h"

namespace shakedown::formats {

bool claims_xid(std::string_view head);
// The Xid and SXid lines of a kernel log, which may have none.
XidLog read_xid(TextSource& text);

}  // namespace shakedown::formats

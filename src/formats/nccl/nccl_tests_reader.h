#pragma once

#include <string>
#include <string_view>

#include "records/nccl_tests.h"
#include "text/text_source.h"

namespace shakedown::formats {

inline const std::string nccl_tests_kind = "nccl-tests";

bool claims_nccl_tests(std::string_view head);
// Text in any layout, or JSON. Throws if it holds no run.
NcclTests read_nccl_tests(TextSource& text);

}  // namespace shakedown::formats

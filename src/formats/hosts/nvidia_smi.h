#pragma once

#include <string_view>

#include "records/nvidia_smi.h"
#include "text/text_source.h"

namespace shakedown::formats {

bool claims_nvidia_smi(std::string_view head);
// The default table, -L, -q, -q -x, `nvlink -s`, and the CSV of --query-gpu or
// --query-remapped-rows with its header line. Other text gives a report without GPUs.
SmiReport read_nvidia_smi(TextSource& text);

}  // namespace shakedown::formats

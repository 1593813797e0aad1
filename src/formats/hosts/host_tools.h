#pragma once

#include <string_view>

#include "records/host_reports.h"
#include "text/text_source.h"

// The output of the tools that tell of a host's health.
namespace shakedown::formats {

bool claims_dcgm(std::string_view head);
// The table or JSON of `dcgmi diag`. Other text gives a report without tests.
DcgmReport read_dcgm(TextSource& text);

bool claims_libfabric(std::string_view head);
// Any program prints these under FI_LOG_LEVEL, and their errors are routine.
bool is_libfabric_debug_line(std::string_view line);
// The output of fi_info (plain, -v, -l or --version) and of fi_pingpong.
LibfabricReport read_libfabric(TextSource& text);

bool claims_nvidia_smi(std::string_view head);
// The default table, -L, -q, -q -x, `nvlink -s`, and the CSV of --query-gpu or
// --query-remapped-rows with its header line. Other text gives a report without GPUs.
SmiReport read_nvidia_smi(TextSource& text);

bool claims_xid(std::string_view head);
// The Xid and SXid lines of a kernel log, which may have none.
XidLog read_xid(TextSource& text);

}  // namespace shakedown::formats

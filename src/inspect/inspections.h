#pragma once

#include <functional>
#include <string>

#include "options/command.h"
#include "records/nccl_tests.h"
#include "records/step_log.h"
#include "text/text_source.h"

// What `inspect` says of each kind of file. A reply's JSON becomes the answer's `summary`.
namespace shakedown::inspect {

// `kind` is one of readers::kind_of's.
Reply inspect_as(const std::string& kind, TextSource& text);

// `inspect_one` answers for a path, with `kind` and `summary`.
Reply inspect_folder(const std::string& folder,
                     const std::function<Reply(const std::string&)>& inspect_one);

Reply inspect_dcgm(TextSource& text);
Reply inspect_iperf3(TextSource& text);
Reply inspect_libfabric(TextSource& text);
Reply inspect_nvbandwidth(TextSource& text);
Reply inspect_nvidia_smi(TextSource& text);
Reply inspect_osu(TextSource& text);
Reply inspect_ping(TextSource& text);
Reply inspect_sockperf(TextSource& text);
Reply inspect_xid(TextSource& text);

Reply inspection_of(const StepLog& log);
Reply inspection_of(const NcclLog& log);
Reply inspection_of(const NcclTests& tests);
Reply inspect_nccl_log(TextSource& text);
Reply inspect_nccl_tests(TextSource& text);
Reply inspect_capacity(TextSource& text);
Reply inspect_step_log(TextSource& text);
Reply inspect_trace(TextSource& text);
Reply inspect_fault_trace(TextSource& text);
Reply inspect_topology(TextSource& text);

}  // namespace shakedown::inspect

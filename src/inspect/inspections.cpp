#include "inspect/inspections.h"

#include <map>

namespace shakedown::inspect {

Reply inspect_as(const std::string& kind, TextSource& text) {
  // clang-format off
  static const std::map<std::string, Reply (*)(TextSource&)> inspections = {
      {"nccl-log", inspect_nccl_log},
      {"nccl-tests", inspect_nccl_tests},
      {"fault-trace", inspect_fault_trace},
      {"dcgm", inspect_dcgm},
      {"iperf3", inspect_iperf3},
      {"libfabric", inspect_libfabric},
      {"nvbandwidth", inspect_nvbandwidth},
      {"nvidia-smi", inspect_nvidia_smi},
      {"osu", inspect_osu},
      {"ping", inspect_ping},
      {"sockperf", inspect_sockperf},
      {"xid", inspect_xid},
      {"capacity", inspect_capacity},
      {"step-log", inspect_step_log},
      {"trace", inspect_trace},
      {"topology", inspect_topology},
  };
  // clang-format on
  return inspections.at(kind)(text);
}

}  // namespace shakedown::inspect

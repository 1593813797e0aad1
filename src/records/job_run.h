#pragma once

#include <string>

#include "records/cost.h"
#include "records/placement.h"
#include "records/step_log.h"
#include "records/transport.h"

namespace shakedown {

// One repetition of the job on one placement.
struct JobRun {
  std::string placement;
  // From 1, on each placement.
  int repetition = 1;
  double started_at_s = 0;
  double duration_s = 0;
  RankMap ranks;
  // How many of the log's first records are warm-up.
  std::size_t warmup_records = 0;
  // A crash or a hang is among its failures.
  StepLog log;
  std::optional<TransportProof> transport;
  OrderCheck order;
  // Unknown where a host could not count it.
  std::optional<Traffic> traffic;
  // Whether each of several hosts exchanged data with another. Unknown is not false: RDMA passes
  // the kernel by.
  std::optional<bool> hosts_exchanged_data;
};
SHAKEDOWN_FIELDS(JobRun, placement, repetition, started_at_s, duration_s, ranks, warmup_records,
                 log, transport, order, traffic, hosts_exchanged_data)

}  // namespace shakedown

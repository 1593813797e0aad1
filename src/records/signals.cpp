#include "records/signals.h"

#include <algorithm>
#include <array>

namespace shakedown {
namespace {

constexpr auto signal_kinds = [] {
  using enum Signal;
  using Unit = SignalKind::Unit;
  using Worse = SignalKind::Worse;
  return std::array<SignalKind, 25>{{
      {sent_bytes, "sent_bytes", "bytes sent", Unit::bytes},
      {received_bytes, "received_bytes", "bytes received", Unit::bytes},
      {drops, "drops", "dropped packets", Unit::events},
      {tcp_segments, "tcp_segments", "TCP segments sent", Unit::events, Worse::neither},
      {tcp_retransmits, "tcp_retransmits", "TCP retransmissions", Unit::events},
      {round_trip_us, "round_trip_us", "round trip", Unit::microseconds},
      {lost_probes_percent, "lost_probes_percent", "lost probes", Unit::percent},
      {efa_sent_bytes, "efa_sent_bytes", "EFA bytes sent", Unit::bytes},
      {efa_received_bytes, "efa_received_bytes", "EFA bytes received", Unit::bytes},
      {efa_rdma_bytes, "efa_rdma_bytes", "EFA RDMA bytes", Unit::bytes},
      {efa_drops, "efa_drops", "EFA drops", Unit::events},
      {efa_retransmits, "efa_retransmits", "EFA retransmissions", Unit::events},
      {efa_timeouts, "efa_timeouts", "EFA timeouts", Unit::events},
      {ena_bandwidth_exceeded, "ena_bandwidth_exceeded", "ENA over its bandwidth", Unit::events},
      {ena_packets_exceeded, "ena_packets_exceeded", "ENA over its packet rate", Unit::events},
      {ena_connections_exceeded, "ena_connections_exceeded", "ENA over its connections",
       Unit::events},
      {ena_link_local_exceeded, "ena_link_local_exceeded", "ENA over its link-local rate",
       Unit::events},
      {ib_sent_bytes, "ib_sent_bytes", "InfiniBand bytes sent", Unit::bytes},
      {ib_received_bytes, "ib_received_bytes", "InfiniBand bytes received", Unit::bytes},
      {ib_waits, "ib_waits", "InfiniBand waits to send", Unit::events},
      {ib_discards, "ib_discards", "InfiniBand discards", Unit::events},
      {ib_errors, "ib_errors", "InfiniBand link errors", Unit::events},
      {gpu_busy_percent, "gpu_busy_percent", "GPU busy time", Unit::percent, Worse::lower},
      {gpu_power_w, "gpu_power_w", "GPU power", Unit::watts, Worse::neither},
      {gpus_throttled, "gpus_throttled", "throttled GPUs", Unit::gpus},
  }};
}();

}  // namespace

const char* SignalKind::unit_name() const {
  constexpr std::array names{"bytes_per_s", "per_s", "us", "percent", "w", "gpus"};
  return names.at(static_cast<std::size_t>(unit));
}

const SignalKind& kind_of(Signal signal) {
  return *std::ranges::find(signal_kinds, signal, &SignalKind::signal);
}

const SignalKind* find_signal(std::string_view name) {
  const auto* kind = std::ranges::find(signal_kinds, name, &SignalKind::name);
  return kind == signal_kinds.end() ? nullptr : kind;
}

}  // namespace shakedown

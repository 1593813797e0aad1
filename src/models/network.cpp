#include "models/network.h"

#include <algorithm>
#include <set>
#include <vector>

namespace shakedown::models {

double Transfer::steps() const {
  if (collective == "send") return members > 1 ? 1 : 0;
  return (collective == "all_reduce" ? 2.0 : 1.0) * (members - 1);
}

double Transfer::bytes_per_member() const {
  return steps() * size_bytes / (collective == "send" ? 1 : members);
}

double Transfer::time_s(const Fabric& fabric) const {
  return steps() * fabric.latency_s + bytes_per_member() / fabric.bytes_per_s;
}

double Transfer::crossing_bytes(int zones) const {
  if (zones < 2) return 0;
  if (collective == "all_to_all") return groups * size_bytes * members / zones / zones;
  return groups * bytes_per_member();
}

Crossing Transfer::crossing(const Fabric& fabric, const ZoneLink& link, int zones) const {
  if (zones < 2 || members < 2) return {};
  // A piece goes round the ring, and only `zones` of its edges cross.
  const double crossings = std::max(1.0, collective == "send" ? 1 : steps() * zones / members);
  const double delay_s = crossings * (handshakes ? 3 : 1) * link.rtt_s / 2;
  double wire_s = bytes_per_member() / link.bytes_per_s;
  if (link.total_bytes_per_s) {
    wire_s = std::max(wire_s, crossing_bytes(zones) / *link.total_bytes_per_s);
  }
  if (over_mpi && collective == "all_reduce") {
    // The message crosses once each way. A handshake queues behind another pair's data, and then
    // the two directions take turns.
    wire_s *= size_bytes / bytes_per_member() * (handshakes ? 2 : 1);
  }
  return {delay_s, std::max(0.0, wire_s - bytes_per_member() / fabric.bytes_per_s)};
}

bool mpi_handshakes(double size_bytes, int ranks) { return size_bytes / ranks >= 65536; }

Transfer mpi_transfer(const std::string& collective, double size_bytes, int hosts, int ranks) {
  return {.collective = collective,
          .size_bytes = size_bytes,
          .members = hosts,
          .handshakes = mpi_handshakes(size_bytes, ranks),
          .over_mpi = true};
}

int hosts_in(const RankMap& ranks) {
  std::set<std::string> hosts;
  for (const Rank& rank : ranks) hosts.insert(rank.host);
  return static_cast<int>(hosts.size());
}

int zones_in(const RankMap& ranks) {
  std::set<std::string> zones;
  for (const Rank& rank : ranks) zones.insert(rank.zone.value_or(""));
  return static_cast<int>(zones.size());
}

std::optional<SweepFit> fit_sweep(const CollectiveSweep& sweep) {
  struct Point {
    Transfer transfer;
    double time_s;
  };
  const int hosts = hosts_in(sweep.ranks);
  if (hosts < 2 || sweep.rows.empty()) return std::nullopt;
  const bool has_all_reduce =
      std::ranges::count(sweep.rows, "all_reduce", &CollectiveRow::collective) > 0;
  const std::string collective = has_all_reduce ? "all_reduce" : sweep.rows.front().collective;
  std::vector<Point> points;
  for (const CollectiveRow& row : sweep.rows) {
    if (row.collective != collective || row.wrong.value_or(0) != 0) continue;
    points.push_back(
        {{collective, static_cast<double>(row.size_bytes), hosts}, row.time_us.median / 1e6});
  }
  if (points.empty()) return std::nullopt;
  const Point fastest = std::ranges::min(points, {}, &Point::time_s);
  const Point largest =
      std::ranges::max(points, {}, [](const Point& point) { return point.transfer.size_bytes; });
  const double more_bytes =
      largest.transfer.bytes_per_member() - fastest.transfer.bytes_per_member();
  if (more_bytes <= 0 || largest.time_s <= fastest.time_s) return std::nullopt;

  SweepFit fit{.hosts = hosts,
               .error = {1, 1},
               .largest_bytes = largest.transfer.size_bytes,
               .latency_bound = largest.time_s < 2 * fastest.time_s};
  fit.fabric.bytes_per_s = more_bytes / (largest.time_s - fastest.time_s);
  fit.fabric.latency_s = std::max(0.0, fastest.time_s - fastest.transfer.time_s(fit.fabric)) /
                         fastest.transfer.steps();
  for (const Point& point : points) {
    const double ratio = point.time_s / point.transfer.time_s(fit.fabric);
    fit.error = {std::min(fit.error.low, ratio), std::max(fit.error.high, ratio)};
  }
  return fit;
}

}  // namespace shakedown::models

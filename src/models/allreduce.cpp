#include "models/allreduce.h"

#include <algorithm>

namespace shakedown::models {

void plan_all_reduce(const AllReduceQuestion& question, Worksheet& sheet) {
  const Fabric& network = question.network;
  const auto ring_of = [&](int members) {
    return Transfer{"all_reduce", question.size_bytes, members, 1, question.handshakes};
  };
  const auto add_time = [&](const char* key, const char* label, double time_s) {
    sheet.add(key, label, Unit::seconds, time_s,
              Range{time_s * question.error.low, time_s * question.error.high});
  };
  const Transfer between = ring_of(question.hosts);
  const double crossing_s =
      question.link ? between.crossing(network, *question.link, question.zones).total_s() : 0;
  const double inter_host_s = between.time_s(network) + crossing_s;

  sheet.formulas = {
      "a ring of n: 2(n-1) * latency + 2(n-1)/n * bytes / (slowest link's rate * efficiency)",
      "hierarchical = a ring inside each host + a ring of hosts; flat = one ring of all GPUs"};
  add_time("inter_host_s", "between hosts", inter_host_s);
  sheet.add("latency_term_s", "  of it, latency", Unit::seconds,
            between.steps() * network.latency_s);
  sheet.add("bandwidth_term_s", "  of it, bandwidth", Unit::seconds,
            between.bytes_per_member() / network.bytes_per_s);
  if (question.link) {
    sheet.formulas.emplace_back(
        "zones add half a round trip for each crossing, and the time lost to a slower link");
    sheet.add("cross_zone_s", "  of it, spanning zones", Unit::seconds, crossing_s);
  }
  if (!question.fast_link_bytes_per_s) {
    sheet.notes.emplace_back("The fitted terms include the time inside each host.");
    return;
  }
  const double fast = *question.fast_link_bytes_per_s;
  const double intra_host_s = ring_of(question.gpus_per_host).time_s({0, fast});
  Fabric slowest = question.hosts > 1 ? network : Fabric{0, fast};
  if (question.gpus_per_host > 1) slowest.bytes_per_s = std::min(slowest.bytes_per_s, fast);
  const Transfer flat = ring_of(question.hosts * question.gpus_per_host);
  sheet.add("intra_host_s", "inside a host", Unit::seconds, intra_host_s);
  add_time("hierarchical_s", "hierarchical", inter_host_s + intra_host_s);
  add_time(
      "ring_s", "flat ring",
      flat.time_s(slowest) +
          (question.link ? flat.crossing(slowest, *question.link, question.zones).total_s() : 0));
  sheet.notes.emplace_back(
      "Both use all of a host's NICs. NCCL overlaps the two levels and has trees for small sizes, "
      "so it can beat either.");
}

}  // namespace shakedown::models

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/text.h"
#include "records/nccl_log.h"
#include "verdict/cause/path.h"
#include "verdict/transport_price.h"

namespace shakedown::verdict::cause {
namespace {

// By NCCL's own word, in the pilot's runs or in imported logs.
struct TransportsUsed {
  std::set<std::string> fabrics;
  std::set<std::string> hosts_on_tcp;
};

TransportsUsed transports_used(const Evidence& evidence, const std::string& placement) {
  TransportsUsed used;
  const auto add = [&](const TransportProof& proof) {
    for (const HostTransport& host : proof.hosts) {
      if (transport::is_tcp(host.transport)) {
        used.hosts_on_tcp.insert(host.name);
      } else if (host.transport != transport::unknown) {
        used.fabrics.insert(host.transport);
      }
    }
  };
  for (const JobRun& run : evidence.runs) {
    if (run.placement == placement && run.transport) add(*run.transport);
  }
  for (const ImportedFile& file : evidence.imported) {
    if (file.placement == placement && file.summary.contains("transport_by_host")) {
      add(file.summary.at("transport").get<TransportProof>());
    }
  }
  return used;
}

// What TCP would cost the baseline's own hosts.
std::optional<double> modelled_tcp_s(const Case& given) {
  const std::optional<Placement>& side = given.evidence.plan.baseline;
  const std::optional<Path> path = side ? path_of(given.evidence, *side) : std::nullopt;
  if (!side || !path) return std::nullopt;
  const LinkCost cost = link_cost(given, *side, *path);
  return cost.latency_s + cost.jitter_s + cost.wire_s;
}

}  // namespace

void add_transport_suspects(const Case& given, Suspects& suspects) {
  const TransportsUsed baseline = transports_used(given.evidence, baseline_name);
  const TransportsUsed candidate = transports_used(given.evidence, candidate_name);
  if (candidate.hosts_on_tcp.empty() || baseline.fabrics.empty() ||
      !baseline.hosts_on_tcp.empty() || !given.baseline || !given.candidate) {
    return;
  }
  const std::vector<std::string> on_tcp(candidate.hosts_on_tcp.begin(),
                                        candidate.hosts_on_tcp.end());
  const bool is_some = !candidate.fabrics.empty();
  Suspect suspect{
      .kind = CauseKind::transport,
      .evidence =
          fmt::format("NCCL used TCP on {}, and {} on the baseline.",
                      is_some ? list_briefly(on_tcp) : "the candidate", *baseline.fabrics.begin()),
      .next_experiment =
          is_some ? "Mend NCCL's network on those hosts (`shakedown transport`), and repeat."
                  : "Run the baseline's hosts on sockets too ([transport] socket_control), "
                    "to tell the transport's price from the distance's."};
  if (is_some) suspect.hosts = on_tcp;
  if (const std::optional<TransportPrice> price = price_of_transport(given.evidence)) {
    suspect.modelled_step_s = given.baseline->mean_s * (1 / price->of_transport - 1);
    suspect.evidence +=
        fmt::format(" On sockets the baseline's own hosts keep {:.0f}% of their throughput.",
                    100 * price->of_transport);
    suspect.next_experiment =
        "Keep the job on one fabric, or give NCCL more sockets "
        "(NCCL_SOCKET_NTHREADS, NCCL_NSOCKS_PERTHREAD), and repeat.";
  } else {
    // With no probes to set against it, a fall from the fabric to TCP stands for the whole loss.
    suspect.modelled_step_s =
        modelled_tcp_s(given).value_or(given.candidate->mean_s - given.baseline->mean_s);
  }
  suspects.push_back(suspect);
}

}  // namespace shakedown::verdict::cause

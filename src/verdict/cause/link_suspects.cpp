#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "verdict/cause/case.h"

namespace shakedown::verdict::cause {
namespace {

constexpr double segment_bytes = 1448;
// Linux's shortest retransmission timeout, which the loss of a message's last packet costs.
constexpr double retransmission_timeout_s = 0.2;

struct LossSeen {
  double share = 0;
  std::string text;
};

// Retransmissions on a full link are its queue overflowing, which is a matter of bandwidth.
std::optional<LossSeen> loss_below_saturation(const Case& given, const Side& side) {
  const std::optional<StepTraffic>& traffic = side.traffic;
  const std::string in_job = traffic ? fmt::format("the job sent {:.2g}% of its bytes again",
                                                   100 * traffic->retransmitted_share)
                                     : "";
  const PacketLoss& paced = side.path.paced;
  const bool job_agrees = !traffic || traffic->retransmitted_share > 0;
  if (paced.lost >= 4 && paced.share() >= 0.0005 && job_agrees) {
    return LossSeen{
        paced.share(),
        fmt::format("A stream far below the link's rate lost {:.2g}% of its packets {}{}.",
                    100 * paced.share(), side.path.place, traffic ? ", and " + in_job : "")};
  }
  const PacketLoss& probes = side.path.in_job;
  const bool probes_agree = probes.lost + paced.lost >= 2 || probes.sent + paced.sent == 0;
  if (!traffic || traffic->retransmitted_share < 0.001 || side.cost.load > 0.1 ||
      given.storage_runs || !probes_agree) {
    return std::nullopt;
  }
  return LossSeen{
      traffic->retransmitted_share,
      fmt::format("At {:.0f}% of the rate {}, {}.", 100 * side.cost.load, side.path.place, in_job)};
}

// Takes the wire's time too, where loss alone would hold TCP to the measured rate (Mathis's bound).
Suspect loss_suspect(const Case& given, Side& side, const LossSeen& loss) {
  double packets = 0;
  for (const StepCall& call : given.calls) {
    packets +=
        call.count * (call.transfer.steps() + call.transfer.bytes_per_member() / segment_bytes);
  }
  const double lost_packets = packets * loss.share;
  const double most_s = (given.at_p95 ? std::ceil(lost_packets) : lost_packets) *
                        (retransmission_timeout_s + side.path.median_rtt_s);
  double cost_s =
      std::min(most_s, given.stalled_s().value_or(lost_packets * side.path.median_rtt_s));
  const double streams = given.evidence.net ? given.evidence.net->streams.value_or(1) : 1;
  const double bound =
      streams * 1.22 * segment_bytes / side.path.median_rtt_s / std::sqrt(loss.share);
  if (side.path.bytes_per_s > bound / 3) cost_s += std::exchange(side.cost.wire_s, 0);
  return {.kind = CauseKind::loss,
          .modelled_step_s = cost_s,
          .evidence = loss.text,
          .next_experiment =
              "Show the provider the loss from `shakedown net`, or take other hosts, and repeat."};
}

Suspect order_suspect(const Side& side, double cost_s) {
  const LinkCost& cost = side.cost;
  const bool is_distance = cost.latency_s + cost.jitter_s > cost.wire_s;
  return {
      .kind = CauseKind::rank_order,
      .modelled_step_s = cost_s,
      .evidence = fmt::format(
          "A ring in rank order changes zone {} times, where {} would do.{}", cost.zone_changes,
          side.path.zones,
          is_distance ? " A collective that is no ring may gain less from a better order." : ""),
      .next_experiment = fmt::format(
          "Reorder the ranks, with each zone's hosts side by side (`shakedown place`), and "
          "repeat. What remains is the link's {}.",
          is_distance ? "round trip" : "rate")};
}

void add_link_properties(const Side& candidate, const Side& other, Suspects& suspects) {
  const auto against = [&](const std::string& figure) {
    return other.is_probed ? fmt::format(", against {} {}.", figure, other.path.place) : ".";
  };
  const Path& path = candidate.path;
  suspects.push_back({.kind = CauseKind::latency,
                      .modelled_step_s = candidate.cost.latency_s - other.cost.latency_s,
                      .evidence = fmt::format("The shortest round trip {} is {}{}", path.place,
                                              time_text(path.least_rtt_s),
                                              against(time_text(other.path.least_rtt_s))),
                      .next_experiment =
                          "Cross less often: use larger gradient buckets or more accumulation, or "
                          "let the pipeline span the zones. Or try a nearer pair of zones."});
  suspects.push_back(
      {.kind = CauseKind::jitter,
       .modelled_step_s = candidate.cost.jitter_s - other.cost.jitter_s,
       .evidence =
           fmt::format("A usual round trip {} lies {} above the shortest ({}){}", path.place,
                       time_text(candidate.cost.excess_s), time_text(path.least_rtt_s),
                       against(time_text(other.cost.excess_s))),
       .next_experiment = "Look for other traffic on the path: repeat at another hour, or on "
                          "another pair of zones."});
  if (!path.bytes_per_s) return;
  suspects.push_back(
      {.kind = CauseKind::bandwidth,
       .modelled_step_s = candidate.cost.wire_s - other.cost.wire_s,
       .evidence = fmt::format(
           "The best pair of hosts {} reaches {}{}", path.place, rate_text(*path.bytes_per_s),
           other.path.bytes_per_s ? against(rate_text(*other.path.bytes_per_s)) : "."),
       .next_experiment = "Cut the volume that crosses: accumulate more gradients, reduce them in "
                          "16 bits, or let the pipeline span the zones (`shakedown plan step`)."});
}

// A rate across zones that a zone's own hosts hardly exceed may be a host's, and not the link's.
void doubt_bandwidth(const Side& candidate, const Side& baseline, Suspect& bandwidth) {
  const std::optional<double>& inside = candidate.path.slowest_zone_bytes_per_s;
  const double across = candidate.path.bytes_per_s.value_or(0);
  if (candidate.path.zones < 2 || !inside || *inside > 1.3 * across ||
      *inside > baseline.path.bytes_per_s.value_or(0) / 2) {
    return;
  }
  bandwidth.kind = CauseKind::unknown;
  bandwidth.evidence +=
      fmt::format(" Inside one of its zones the rate is only {}, so a host may be the limit.",
                  rate_text(*inside));
  bandwidth.next_experiment = "Run `shakedown net` with more hosts in that zone.";
}

// Without probes, a sweep shows the delay in its smallest calls. It cannot tell why the rest is
// slow.
void add_swept_suspects(const Case& given, Suspects& suspects) {
  Case smallest = given;
  for (StepCall& call : smallest.calls) call.transfer.size_bytes = 0;
  const auto more_s = [](const Case& of, double Distribution::*figure) {
    const auto candidate_s = of.swept_s(candidate_name, figure);
    const auto baseline_s = of.swept_s(baseline_name, figure);
    return candidate_s && baseline_s ? *candidate_s - *baseline_s : 0;
  };
  const double delay_s = std::max(0.0, more_s(smallest, &Distribution::min));
  suspects.push_back(
      {.kind = CauseKind::latency,
       .modelled_step_s = delay_s,
       .evidence = "Even the smallest collectives, at their fastest, take longer on the candidate.",
       .next_experiment = "Measure the round trips with `shakedown net`, then cross less often."});
  suspects.push_back(
      {.kind = CauseKind::unknown,
       .modelled_step_s = more_s(given, &Distribution::median) - delay_s,
       .evidence =
           "Collectives of the job's sizes are slower than small ones explain. A slow link, "
           "loss and a slow host all do that.",
       .next_experiment = "Run `shakedown net` on the candidate's hosts."});
}

}  // namespace

void add_link_suspects(const Case& given, Suspects& suspects) {
  if (!given.candidate.is_probed) return add_swept_suspects(given, suspects);
  Side candidate = given.candidate;
  if (const std::optional<LossSeen> loss = loss_below_saturation(given, candidate)) {
    suspects.push_back(loss_suspect(given, candidate, *loss));
  }
  suspects.push_back(
      order_suspect(candidate, candidate.cost.order_s - given.baseline.cost.order_s));
  add_link_properties(candidate, given.baseline, suspects);
  if (given.baseline.is_probed && suspects.back().kind == CauseKind::bandwidth) {
    doubt_bandwidth(candidate, given.baseline, suspects.back());
  }
}

}  // namespace shakedown::verdict::cause

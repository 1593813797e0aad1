#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.h"
#include "records/nccl_log.h"
#include "records/signals.h"
#include "stages/monitor/timeline/coincidence.h"
#include "verdict/cause/case.h"
#include "verdict/judge.h"

namespace shakedown::verdict::cause {
namespace {

// The slowest first.
std::vector<HostSpeed> slow_hosts_of(const Evidence& evidence, const Placement& side) {
  std::vector<HostSpeed> slow;
  if (!evidence.net || !evidence.net->slow_host_search) return slow;
  for (const HostSpeed& host : evidence.net->slow_host_search->hosts) {
    if (host.state == host_speed::slow &&
        std::ranges::count(side.hosts, host.name, &Host::name) > 0) {
      slow.push_back(host);
    }
  }
  std::ranges::sort(slow, {}, &HostSpeed::bits_per_s);
  return slow;
}

// Every rank waits for the host that takes longest to send its part.
double slowest_sender_s(const Case& given, const std::vector<HostSpeed>& hosts) {
  double bits = 0;
  for (const StepCall& call : given.calls)
    bits += 8 * call.count * call.transfer.bytes_per_member();
  double longest_s = 0;
  for (const HostSpeed& host : hosts) {
    if (!(host.bits_per_s > 0) || !(host.peers_bits_per_s > 0)) continue;
    longest_s = std::max(
        longest_s, bits / host.bits_per_s.value_or(1) - bits / host.peers_bits_per_s.value_or(1));
  }
  return longest_s;
}

void add_slow_hosts(const Case& given, Suspects& suspects) {
  const std::vector<HostSpeed> slow = slow_hosts_of(given.evidence, given.candidate.placement);
  if (slow.empty()) return;
  const double baseline_s =
      slowest_sender_s(given, slow_hosts_of(given.evidence, given.baseline.placement));
  Suspect suspect{CauseKind::slow_host, slowest_sender_s(given, slow) - baseline_s};
  for (const HostSpeed& host : slow) suspect.hosts.push_back(host.name);
  const HostSpeed& worst = slow.front();
  suspect.evidence = fmt::format("{} reaches {} where like hosts reach {}.", worst.name,
                                 rate_text(worst.bits_per_s.value_or(0) / 8),
                                 rate_text(worst.peers_bits_per_s.value_or(0) / 8));
  if (slow.size() > 1) {
    suspect.evidence += fmt::format(" Also slow: {}.",
                                    list_briefly({suspect.hosts.begin() + 1, suspect.hosts.end()}));
  }
  suspect.next_experiment = fmt::format("Replace {}, and repeat.", list_briefly(suspect.hosts));
  suspects.push_back(suspect);
}

void add_straggler(const Case& given, Suspects& suspects) {
  const Evidence& evidence = given.evidence;
  const auto profile = std::ranges::find(evidence.profiles, candidate_name, &JobProfile::placement);
  if (profile == evidence.profiles.end() || !given.candidate.steps) return;
  const std::optional<Straggler>& straggler = profile->straggler;
  if (!straggler) return;
  // A rank with more work than the others, such as a pipeline's last, straggles on both sides.
  const auto other = std::ranges::find(evidence.profiles, baseline_name, &JobProfile::placement);
  const bool is_compared = other != evidence.profiles.end();
  const double share =
      straggler->wait_share - (is_compared ? other->straggler.value_or(Straggler{}).wait_share : 0);
  Suspect suspect{
      .kind = is_compared ? CauseKind::slow_host : CauseKind::unknown,
      .modelled_step_s = share * given.candidate.steps->mean_s,
      .next_experiment = fmt::format("Move rank {} to another host, and repeat.", straggler->rank)};
  for (const Rank& rank : rank_map_of(evidence.plan.candidate.hosts)) {
    if (rank.rank == straggler->rank) suspect.hosts = {rank.host};
  }
  suspect.evidence = fmt::format(
      "In the candidate's traces the other ranks wait {:.0f}% of the time for rank {}{}.{}",
      100 * straggler->wait_share, straggler->rank,
      suspect.hosts.empty() ? "" : ", on " + suspect.hosts.front(),
      is_compared ? "" : " The baseline has no traces to show whether it always does.");
  suspects.push_back(suspect);
}

// The share of the job's time in which storage is as busy as in the storage stage.
double storage_duty(const Case& given, const Side& side, const StorageResult& storage) {
  if (storage.during_job) return 1;
  const double loaded_bytes_per_s =
      storage.loaded_write_bytes_per_s.value_or(0) + storage.loaded_read_bytes_per_s.value_or(0);
  // A replay's checkpoints stop its steps, so they meet no collective.
  if (!side.traffic || !given.candidate.steps || loaded_bytes_per_s <= 0 ||
      storage.job_checkpoint_bytes)
    return 0;
  return std::min(1.0,
                  side.traffic->storage_bytes / given.candidate.steps->mean_s / loaded_bytes_per_s);
}

struct StorageLoad {
  double quiet_s = 0;
  double loaded_s = 0;
  double cost_s = 0;
};

StorageLoad storage_load(const Case& given, const Side& side) {
  const StorageResult* storage = side.storage;
  if (storage == nullptr || !storage->loaded_sweep) return {};
  const std::optional<double> quiet_s = given.swept_s(storage->placement);
  const std::optional<double> loaded_s = given.swept_s(&*storage->loaded_sweep);
  if (!quiet_s || !loaded_s) return {};
  double cost_s = storage_duty(given, side, *storage) * std::max(0.0, *loaded_s - *quiet_s);
  // The sweep sees a few calls; the background probe saw the queue throughout the job.
  if (storage->during_job && *loaded_s > 1.3 * *quiet_s)
    cost_s = std::max(cost_s, side.cost.queueing_s);
  return {*quiet_s, *loaded_s, cost_s};
}

// What the job's own pauses show, where storage is slower from the candidate's hosts.
double longer_pauses_s(const Side& candidate, const Side& baseline) {
  if (!candidate.steps) return 0;
  if (baseline.storage == nullptr)
    return candidate.storage->job_checkpoint_bytes ? candidate.steps->pause_s : 0;
  const std::optional<double>& rate = candidate.storage->checkpoint_bytes_per_s;
  if (!baseline.steps || !rate ||
      *rate > 0.9 * baseline.storage->checkpoint_bytes_per_s.value_or(0))
    return 0;
  return std::max(0.0, candidate.steps->pause_s - baseline.steps->pause_s);
}

void add_storage_suspects(const Case& given, Suspects& suspects) {
  const StorageResult* candidate = given.candidate.storage;
  const StorageResult* baseline = given.baseline.storage;
  if (candidate == nullptr) return;
  const StorageLoad load = storage_load(given, given.candidate);
  const double competing_s =
      std::max(0.0, load.cost_s - storage_load(given, given.baseline).cost_s);
  const double pausing_s = given.at_p95 ? 0 : longer_pauses_s(given.candidate, given.baseline);
  Suspect suspect{.kind = CauseKind::storage,
                  .modelled_step_s = competing_s + pausing_s,
                  .next_experiment =
                      "Move the storage: give each zone its own, or keep its traffic "
                      "off the link between them, and repeat."};
  if (competing_s >= pausing_s) {
    suspect.evidence = fmt::format(
        "Beside storage traffic, which also ran during the job, a step's collectives take {} in "
        "place of {}.",
        time_text(load.loaded_s), time_text(load.quiet_s));
  } else {
    suspect.evidence = fmt::format("The job pauses {} a step longer", time_text(pausing_s));
    if (baseline != nullptr) {
      suspect.evidence += fmt::format(", and the candidate writes checkpoints at {} against {}",
                                      rate_text(candidate->checkpoint_bytes_per_s.value_or(0)),
                                      rate_text(baseline->checkpoint_bytes_per_s.value_or(0)));
    }
    suspect.evidence += ".";
  }
  suspects.push_back(suspect);
}

struct TransportsUsed {
  std::set<std::string> fabrics;
  std::set<std::string> hosts_on_tcp;
};

TransportsUsed transports_used(const Evidence& evidence, const std::string& placement) {
  TransportsUsed used;
  for (const TransportProof& proof : transport_proofs(evidence, placement)) {
    for (const HostTransport& host : proof.hosts) {
      if (transport::is_tcp(host.transport)) {
        used.hosts_on_tcp.insert(host.name);
      } else if (host.transport != transport::unknown) {
        used.fabrics.insert(host.transport);
      }
    }
  }
  return used;
}

void add_transport_suspects(const Case& given, Suspects& suspects) {
  const TransportsUsed baseline = transports_used(given.evidence, baseline_name);
  const TransportsUsed candidate = transports_used(given.evidence, candidate_name);
  if (candidate.hosts_on_tcp.empty() || baseline.fabrics.empty() ||
      !baseline.hosts_on_tcp.empty() || !given.baseline.steps || !given.candidate.steps) {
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
          is_some ? "Repair NCCL's network on those hosts (`shakedown transport`), and repeat."
                  : "Run the baseline's hosts on sockets too ([transport] socket_control), "
                    "to tell the transport's price from the distance's."};
  if (is_some) suspect.hosts = on_tcp;
  if (const std::optional<TransportPrice> price = price_of_transport(given.evidence)) {
    suspect.modelled_step_s = given.baseline.steps->mean_s * (1 / price->of_transport - 1);
    suspect.evidence +=
        fmt::format(" On sockets the baseline's own hosts keep {:.0f}% of their throughput.",
                    100 * price->of_transport);
    suspect.next_experiment =
        "Keep the job on one fabric, or give NCCL more sockets "
        "(NCCL_SOCKET_NTHREADS, NCCL_NSOCKS_PERTHREAD), and repeat.";
  } else {
    // What TCP would cost the baseline's own hosts. With no probes to set against it, a fall from
    // the fabric to TCP stands for the whole loss.
    const LinkCost& cost = given.baseline.cost;
    suspect.modelled_step_s = given.baseline.is_probed
                                  ? cost.latency_s + cost.jitter_s + cost.wire_s
                                  : given.candidate.steps->mean_s - given.baseline.steps->mean_s;
  }
  suspects.push_back(suspect);
}

struct SignalMeaning {
  CauseKind kind;
  // Without one it only bears out what another layer shows, since a slow step can also cause it.
  const char* next_experiment = nullptr;
};

constexpr const char* show_counters =
    "Show the provider these counters, or take other hosts, and repeat.";
const std::map<Signal, SignalMeaning> signal_meanings = {
    {Signal::round_trip_us, {CauseKind::jitter}},
    {Signal::tcp_retransmits, {CauseKind::loss}},
    {Signal::lost_probes_percent, {CauseKind::loss}},
    {Signal::efa_retransmits, {CauseKind::loss, show_counters}},
    {Signal::ib_errors, {CauseKind::loss, show_counters}},
    {Signal::ena_bandwidth_exceeded,
     {CauseKind::bandwidth, "Cut the volume, or take hosts with a larger network allowance."}},
    {Signal::gpus_throttled, {CauseKind::slow_host, "Replace that host, and repeat."}}};

void add_coincidence(const Case& given, const monitor::Coincidence& match, Suspects& suspects) {
  const SignalKind* signal = find_signal(match.signal);
  if (signal == nullptr || !signal_meanings.contains(signal->signal)) return;
  if (signal->signal == Signal::gpus_throttled && !match.host) return;
  const SignalMeaning& meaning = signal_meanings.at(signal->signal);
  const std::string text = fmt::format("Slow steps coincide with {}{}.", signal->label,
                                       match.host ? " on " + *match.host : "");
  const auto known = std::ranges::find(suspects, meaning.kind, &Suspect::kind);
  const double stalled_s = meaning.next_experiment != nullptr ? given.stalled_s().value_or(0) : 0;
  if (known != suspects.end()) {
    known->evidence += " " + text;
    known->modelled_step_s = std::max(known->modelled_step_s, stalled_s);
  } else if (meaning.next_experiment != nullptr) {
    suspects.push_back({.kind = meaning.kind,
                        .modelled_step_s = stalled_s,
                        .evidence = text,
                        .next_experiment = meaning.next_experiment});
    if (match.host) suspects.back().hosts = {*match.host};
  }
}

}  // namespace

void add_host_suspects(const Case& given, Suspects& suspects) {
  add_slow_hosts(given, suspects);
  add_straggler(given, suspects);
}

void add_other_suspects(const Case& given, Suspects& suspects) {
  add_storage_suspects(given, suspects);
  add_transport_suspects(given, suspects);
  for (const monitor::SlowSteps& steps : monitor::explain_slow_steps(given.evidence)) {
    if (steps.placement != candidate_name) continue;
    for (const monitor::Coincidence& match : steps.coincidences)
      add_coincidence(given, match, suspects);
  }
}

}  // namespace shakedown::verdict::cause

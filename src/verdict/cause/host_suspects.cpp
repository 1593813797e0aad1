#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "verdict/cause/suspects.h"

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
  for (const StepCall& call : given.step.calls)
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
  const PilotPlan& plan = given.evidence.plan;
  const std::vector<HostSpeed> slow = slow_hosts_of(given.evidence, plan.candidate);
  if (slow.empty()) return;
  Suspect suspect{.kind = CauseKind::slow_host, .modelled_step_s = slowest_sender_s(given, slow)};
  if (plan.baseline) {
    suspect.modelled_step_s -=
        slowest_sender_s(given, slow_hosts_of(given.evidence, *plan.baseline));
  }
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

double straggler_wait_share(const Evidence& evidence, const std::string& placement) {
  const auto profile = std::ranges::find(evidence.profiles, placement, &JobProfile::placement);
  if (profile == evidence.profiles.end()) return 0;
  return profile->straggler.value_or(Straggler{}).wait_share;
}

void add_straggler(const Case& given, Suspects& suspects) {
  const Evidence& evidence = given.evidence;
  const auto profile = std::ranges::find(evidence.profiles, candidate_name, &JobProfile::placement);
  if (profile == evidence.profiles.end() || !given.candidate) return;
  const std::optional<Straggler>& straggler = profile->straggler;
  if (!straggler) return;
  // A rank with more work than the others, such as a pipeline's last, straggles on both sides.
  const bool is_compared =
      std::ranges::count(evidence.profiles, baseline_name, &JobProfile::placement) > 0;
  const double share = straggler->wait_share - straggler_wait_share(evidence, baseline_name);
  Suspect suspect{
      .kind = is_compared ? CauseKind::slow_host : CauseKind::unknown,
      .modelled_step_s = share * given.candidate->mean_s,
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

}  // namespace

void add_host_suspects(const Case& given, Suspects& suspects) {
  add_slow_hosts(given, suspects);
  add_straggler(given, suspects);
}

}  // namespace shakedown::verdict::cause

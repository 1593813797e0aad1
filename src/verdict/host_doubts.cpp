#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "core/json.h"
#include "core/text.h"
#include "core/units.h"
#include "records/nccl_log.h"
#include "stages/collectives/curves.h"
#include "verdict/judge.h"
#include "verdict/rules.h"

namespace shakedown::verdict {
namespace {

// A host that the search could not settle is a suspect below this share of its peers' rate.
constexpr double suspect_rate_share = 0.8;
// Below this, some rank is always last by chance.
constexpr double notable_wait_share = 0.05;

std::vector<std::string> hosts_on_side(const Placement& side,
                                       const std::vector<std::string>& names) {
  std::vector<std::string> found;
  for (const Host& host : side.hosts) {
    if (std::ranges::count(names, host.name) > 0) found.push_back(host.name);
  }
  return found;
}

std::string rate_against_peers(double own, double peers) {
  return fmt::format("{}, where its peers reach {}", format_bandwidth({own}),
                     format_bandwidth({peers}));
}

// Null where the file's summary has nothing there.
Json summary_at(const ImportedFile& file, const char* pointer) {
  return file.summary.is_object() ? file.summary.value(Json::json_pointer(pointer), Json())
                                  : Json();
}

bool counts_some(const ImportedFile& file, const char* pointer) {
  const Json count = summary_at(file, pointer);
  return count.is_number() && count > 0;
}

struct SideDoubts {
  const Placement& side;
  std::vector<HostDoubt>& doubts;

  void add(bool is_certain, const std::string& text) const {
    const HostDoubt doubt{side.name, text, is_certain};
    if (std::ranges::count(doubts, doubt) == 0) doubts.push_back(doubt);
  }

  void add_slow_hosts(const SlowHostSearch& search) const {
    for (const HostSpeed& host : search.hosts) {
      const double own = host.bits_per_s.value_or(0);
      const double peers = host.peers_bits_per_s.value_or(0);
      const bool is_slow = host.state == host_speed::slow;
      const bool is_suspect =
          host.state == host_speed::far || (host.state == host_speed::undecided &&
                                            host.bits_per_s && own < suspect_rate_share * peers);
      if ((!is_slow && !is_suspect) || hosts_on_side(side, {host.name}).empty()) continue;
      add(is_slow, fmt::format("{} {} slow: {}", host.name, is_slow ? "is" : "may be",
                               rate_against_peers(own, peers)));
    }
  }

  void add_slow_paths(const SlowHostSearch& search) const {
    for (const SlowPath& link : search.slow_links) {
      if (hosts_on_side(side, link.hosts).size() < link.hosts.size()) continue;
      add(true, fmt::format("the link between {} is slow: {}", join(link.hosts, " and "),
                            rate_against_peers(link.bits_per_s, link.peers_bits_per_s)));
    }
    for (const SlowPath& uplink : search.slow_uplinks) {
      const std::vector<std::string> behind = hosts_on_side(side, uplink.hosts);
      if (behind.empty() || behind.size() == side.hosts.size()) continue;
      add(true, fmt::format("the uplink of {} is slow: {}", list_briefly(behind),
                            rate_against_peers(uplink.bits_per_s, uplink.peers_bits_per_s)));
    }
    for (const PeerGroup& group : search.groups) {
      std::vector<std::string> names;
      for (const Host& host : side.hosts) {
        if (host.zone == group.zone) names.push_back(host.name);
      }
      if (names.empty() || !group.below_expected.value_or(false)) continue;
      add(false, fmt::format("the zone of {} reaches {}, where {} is expected", list_briefly(names),
                             format_bandwidth({group.typical_bits_per_s.value_or(0)}),
                             format_bandwidth({search.expected_bits_per_s.value_or(0)})));
    }
  }

  // A warning that every host has singles none out.
  void add_preflight(const PreflightResult& preflight) const {
    std::map<std::string, std::vector<std::string>> warned;
    for (const HostHealth& host : preflight.hosts) {
      for (const CheckResult& check : host.checks) {
        if (check.state == HealthState::warn) warned[check.name].push_back(host.name);
      }
    }
    for (const auto& [check, names] : warned) {
      const std::vector<std::string> own = hosts_on_side(side, names);
      if (own.empty() || names.size() == preflight.hosts.size()) continue;
      add(false, fmt::format("the preflight's {} check warned of {}", check, list_briefly(own)));
    }
  }

  // Each host may have a log of its own, so the proofs are read together. TCP on all hosts is how
  // some placements work.
  void add_transports(const std::vector<TransportProof>& proofs) const {
    std::set<std::string> on_tcp;
    std::set<std::string> fabrics;
    for (const TransportProof& proof : proofs) {
      for (const HostTransport& host : proof.hosts) {
        if (transport::is_tcp(host.transport) && proof.state != "pass") on_tcp.insert(host.name);
        for (const ProcessTransport& process : host.processes) {
          if (!transport::is_tcp(process.transport) && process.transport != transport::unknown) {
            fabrics.insert(process.transport);
          }
        }
      }
    }
    const bool fell_back = !on_tcp.empty() && !fabrics.empty();
    if (fell_back) {
      add(true, fmt::format("{} fell back to TCP, while others use {}",
                            list_briefly({on_tcp.begin(), on_tcp.end()}), *fabrics.begin()));
    }
    for (const TransportProof& proof : proofs) {
      for (const TransportFault& fault : proof.faults) {
        const auto is_named = [&](const std::string& name) { return on_tcp.contains(name); };
        if (fell_back && std::ranges::all_of(fault.hosts, is_named)) continue;
        add(fault.hosts.size() < proof.hosts.size(), fault.cause);
      }
    }
  }

  // A rank with more work than the others, such as a pipeline's last, straggles on both sides.
  void add_straggler(const std::vector<JobProfile>& profiles) const {
    Straggler own;
    Straggler other;
    for (const JobProfile& profile : profiles) {
      (profile.placement == side.name ? own : other) = profile.straggler.value_or(Straggler{});
    }
    const double share = own.wait_share - (own.rank == other.rank ? other.wait_share : 0);
    if (share < notable_wait_share) return;
    std::string where;
    for (const Rank& rank : rank_map_of(side.hosts)) {
      if (rank.rank == own.rank) where = " on " + rank.host;
    }
    add(false, fmt::format("the other ranks wait {:.0f}% of the time for rank {}{}",
                           100 * own.wait_share, own.rank, where));
  }

  void add_imported(const ImportedFile& file) const {
    const auto some = [&](const char* pointer) { return counts_some(file, pointer); };
    const auto add_if = [&](bool is_shown, bool is_certain, const char* what) {
      if (is_shown) add(is_certain, fmt::format("{} shows {}", file.file, what));
    };
    add_if(summary_at(file, "/condemns_host") == true, true, "an Xid that condemns its host");
    add_if(summary_at(file, "/result") == "fail", true, "a failed DCGM test");
    add_if(some("/uncorrected_ecc") || some("/remap_failed_gpus"), true, "bad GPU memory");
    add_if(some("/lost_gpus") || some("/err_fields"), true, "a GPU that does not answer");
    add_if(some("/sent") && summary_at(file, "/received") == 0, false,
           "a host that does not answer");
  }
};

std::vector<const Placement*> sides_in_plan(const PilotPlan& plan) {
  if (plan.baseline) return {&*plan.baseline, &plan.candidate};
  return {&plan.candidate};
}

void weigh_sums(const Evidence& evidence, const std::string& side, Findings& findings) {
  std::vector<std::string> sources;
  for (const ImportedFile& file : evidence.imported) {
    if (file.placement == side && counts_some(file, "/wrong")) sources.push_back(file.file);
  }
  const auto is_wrong = [&](const CollectiveSweep& sweep) {
    return sweep.placement == side && collectives::rows_with_wrong_results(sweep) > 0;
  };
  if (sources.empty() && std::ranges::none_of(evidence.sweeps, is_wrong)) return;
  findings.add(Effect::bars_accept,
               {ReasonCode::wrong_sums,
                fmt::format("Collectives gave wrong results on the {}{}.", side,
                            sources.empty() ? "" : ", in " + list_briefly(sources, 2))},
               "Find the host or link that corrupts data, replace it, and repeat.");
}

void weigh_link_use(const Evidence& evidence, const Placement& side, Verdict& verdict,
                    Findings& findings) {
  std::vector<std::string> apart;
  bool is_unknown = false;
  for (const JobRun& run : evidence.runs) {
    if (run.placement != side.name || run.log.records.empty()) continue;
    if (run.hosts_exchanged_data == false) apart.push_back(std::to_string(run.repetition));
    is_unknown = is_unknown || (!run.hosts_exchanged_data && side.hosts.size() != 1);
  }
  if (is_unknown && std::ranges::count(verdict.unchecked, std::string(unchecked::link_use)) == 0) {
    verdict.unchecked.emplace_back(unchecked::link_use);
  }
  if (apart.empty()) return;
  findings.add(Effect::bars_accept,
               {ReasonCode::link_unused,
                fmt::format("The {}'s hosts did not exchange data in {} {}, so the job says "
                            "nothing of the link between them.",
                            side.name, apart.size() == 1 ? "run" : "runs", list_briefly(apart))},
               "Start the job as one group over all hosts, not as one copy a host.");
}

}  // namespace

std::vector<TransportProof> transport_proofs(const Evidence& evidence, const std::string& side) {
  std::vector<TransportProof> proofs;
  for (const JobRun& run : evidence.runs) {
    if (run.placement == side && run.transport) proofs.push_back(*run.transport);
  }
  for (const ImportedFile& file : evidence.imported) {
    const Json proof = summary_at(file, "/transport");
    if (file.placement == side && proof.is_object()) proofs.push_back(proof.get<TransportProof>());
  }
  return proofs;
}

std::vector<HostDoubt> host_doubts(const Evidence& evidence) {
  std::vector<HostDoubt> doubts = evidence.adopted_doubts;
  for (const Placement* side : sides_in_plan(evidence.plan)) {
    const SideDoubts own{*side, doubts};
    if (evidence.net && evidence.net->slow_host_search) {
      own.add_slow_hosts(*evidence.net->slow_host_search);
      own.add_slow_paths(*evidence.net->slow_host_search);
    }
    for (const ImportedFile& file : evidence.imported) {
      if (file.placement == side->name) own.add_imported(file);
    }
    own.add_transports(transport_proofs(evidence, side->name));
    own.add_straggler(evidence.profiles);
    if (evidence.preflight) own.add_preflight(*evidence.preflight);
  }
  std::ranges::stable_sort(doubts, std::greater(), &HostDoubt::is_certain);
  return doubts;
}

void weigh_hosts(const Evidence& evidence, Verdict& verdict, Findings& findings) {
  for (const HostDoubt& doubt : host_doubts(evidence)) {
    const std::string text = fmt::format("In the {}, {}.", doubt.placement, doubt.text);
    findings.warn(text);
    if (doubt.is_certain && doubt.placement == baseline_name) {
      findings.add(Effect::bars_accept, {ReasonCode::unhealthy_baseline, text},
                   "Repair or replace that host of the baseline, and compare again.");
    } else {
      findings.add(Effect::is_told, {ReasonCode::suspect_host, text}, "");
    }
  }
  for (const Placement* side : sides_in_plan(evidence.plan)) {
    weigh_sums(evidence, side->name, findings);
    weigh_link_use(evidence, *side, verdict, findings);
  }
  const bool was_searched = evidence.net && evidence.net->slow_host_search;
  if (!was_searched && evidence.plan.candidate.hosts.size() != 1) {
    verdict.unchecked.emplace_back(unchecked::slow_hosts);
  }
}

}  // namespace shakedown::verdict

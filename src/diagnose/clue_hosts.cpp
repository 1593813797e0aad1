#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.h"
#include "diagnose/clues.h"

// The clues from outside the ranks: their hosts, their links, and NCCL's RAS subsystem.
namespace shakedown::diagnose {
namespace {

// With its rank, where the host has just one.
Culprit accuse_host(const Lineup& lineup, const HostView& host, Fault kind, std::string evidence) {
  Culprit culprit{host.name, std::nullopt, kind, std::move(evidence)};
  const std::vector<RankView>& ranks = lineup.scene.ranks;
  if (std::ranges::count(ranks, host.name, &RankView::host) == 1) {
    culprit.rank = std::ranges::find(ranks, host.name, &RankView::host)->rank;
  } else if (host.is_silent && lineup.unseen.size() == 1) {
    culprit.rank = lineup.unseen[0];
  }
  return culprit;
}

// By host, the others with which its packets are lost.
std::map<std::string, std::set<std::string>> broken_links(const Lineup& lineup) {
  std::map<std::string, std::set<std::string>> broken;
  for (const RankView& rank : lineup.scene.ranks) {
    for (const Link& link : rank.links) {
      if (!link.is_unanswered || !rank.host) continue;
      const std::string peer = lineup.host_at(link.address);
      broken[*rank.host].insert(peer);
      broken[peer].insert(*rank.host);
    }
  }
  return broken;
}

// With all that the other sources know of it.
RankView view_of_process(const Lineup& lineup, const RasProcess& process) {
  RankView view{.rank = process.rank, .host = lineup.host_at(process.address)};
  view.main.pid = process.pid;
  for (const RankView& rank : lineup.scene.ranks) {
    if (rank.host == view.host && rank.main.pid == process.pid) return rank;
    if (!rank.host && rank.rank && rank.rank == process.rank) view.main.stack = rank.main.stack;
  }
  return view;
}

struct Standing {
  // The communicators in which it is behind, and ahead.
  std::set<std::string_view> behind;
  std::set<std::string_view> ahead;
  bool is_with_the_most = false;
  const RasMismatch* missed = nullptr;
};

const RasCohort& furthest_in(const RasMismatch& mismatch) {
  return *std::ranges::max_element(mismatch.cohorts, {}, &RasCohort::launched);
}

std::map<std::size_t, Standing> standings_in(const RasReport& report) {
  std::map<std::size_t, Standing> standings;
  for (const RasMismatch& mismatch : report.mismatches) {
    std::size_t size = 0;
    for (const RasCohort& cohort : mismatch.cohorts) size += cohort.size;
    for (const RasCohort& cohort : mismatch.cohorts) {
      const bool is_behind = cohort.launched < furthest_in(mismatch).launched;
      for (const std::size_t process : cohort.processes) {
        Standing& standing = standings[process];
        (is_behind ? standing.behind : standing.ahead).insert(mismatch.communicator);
        standing.is_with_the_most = standing.is_with_the_most || 2 * cohort.size >= size;
        if (is_behind && standing.missed == nullptr) standing.missed = &mismatch;
      }
    }
  }
  return standings;
}

}  // namespace

Clue clue_in_links(const Lineup& lineup) {
  Clue clue;
  for (const HostView& host : lineup.scene.hosts) {
    if (!host.gpu_fault.empty()) {
      clue.culprits.push_back(accuse_host(
          lineup, host, Fault::gpu, host.name + " has lost a GPU: " + in_quotes(host.gpu_fault)));
    } else if (!host.dead_interface.empty()) {
      clue.culprits.push_back(accuse_host(
          lineup, host, Fault::link,
          fmt::format("the job's interface {} on {} is down", host.dead_interface, host.name)));
    }
  }
  if (clue.culprits.size() > 1 && 2 * clue.culprits.size() > lineup.scene.hosts.size()) {
    return {.remark = "most hosts have one fault: " + clue.culprits[0].evidence};
  }
  const auto broken = broken_links(lineup);
  if (clue || broken.empty()) return clue;
  std::size_t ends = 0;
  std::vector<std::string> names;
  for (const auto& [host, peers] : broken) {
    ends += peers.size();
    names.push_back(host);
  }
  for (const HostView& host : lineup.scene.hosts) {
    // It is one end of every broken link. A single link has two such ends.
    const auto peers = broken.find(host.name);
    if (peers == broken.end() || 2 * peers->second.size() != ends) continue;
    if (peers->second.size() == 1 && !host.is_silent) continue;
    return {{accuse_host(
        lineup, host, Fault::link,
        fmt::format("{} is cut off: no packet gets through between it and {}", host.name,
                    list_briefly({peers->second.begin(), peers->second.end()})))}};
  }
  return {.remark = fmt::format("packets are lost between {}, and nothing shows at which end",
                                list_briefly(names))};
}

Clue clue_in_silence(const Lineup& lineup) {
  const Scene& scene = lineup.scene;
  const auto waits = [&](const RankView& rank) { return lineup.waits(rank); };
  if (lineup.unseen.empty() || !std::ranges::all_of(scene.ranks, waits)) return {};
  if (scene.is_roll_call && lineup.unseen.size() == 1 && scene.ranks.size() > 1) {
    const auto waits_with_the_first = [&](const RankView& rank) {
      return rank.groups.at(0).open && rank.groups[0].open == scene.ranks[0].groups.at(0).open;
    };
    if (std::ranges::all_of(scene.ranks, waits_with_the_first)) {
      return {{accuse({.rank = lineup.unseen[0]}, Fault::never_arrived,
                      "alone reported no timeout, so it never arrived")}};
    }
  }
  std::set<std::string> peers;
  for (const RankView& rank : scene.ranks) {
    for (const Link& link : rank.links) peers.insert(link.address);
  }
  // That we cannot reach a host is no evidence, unless the job is connected to it and waits.
  std::vector<const HostView*> silent;
  for (const HostView& host : scene.hosts) {
    const bool is_peer = std::ranges::any_of(
        host.addresses, [&](const std::string& address) { return peers.contains(address); });
    if (host.is_silent && is_peer) silent.push_back(&host);
  }
  std::map<std::optional<std::string>, std::size_t> ranks_on;
  std::size_t most_on_a_host = 0;
  for (const RankView& rank : scene.ranks)
    most_on_a_host = std::max(most_on_a_host, ++ranks_on[rank.host]);
  if (silent.size() == 1 && lineup.unseen.size() <= most_on_a_host) {
    return {{accuse_host(lineup, *silent[0], Fault::frozen,
                         silent[0]->name + " does not answer, and has the only ranks that are "
                                           "not seen to wait")}};
  }
  return {.remark = fmt::format("nothing was seen of rank {}, which may be what they wait for",
                                ranges_of(lineup.unseen))};
}

Clue clue_in_ras_errors(const Lineup& lineup) {
  if (!lineup.scene.ras) return {};
  std::vector<const RasProcess*> failed;
  std::set<std::string> addresses;
  for (const RasProcess& process : lineup.scene.ras->processes) {
    if (!process.has_cuda_error && !process.is_dead && !process.is_unresponsive) continue;
    failed.push_back(&process);
    addresses.insert(process.address);
  }
  if (addresses.size() > 2) {
    return {.remark = fmt::format("NCCL has lost processes on {}, so the fault may be the "
                                  "network's, or that of the host that was asked",
                                  counted(addresses.size(), "host"))};
  }
  Clue clue;
  for (const RasProcess* process : failed) {
    const RankView view = view_of_process(lineup, *process);
    if (process->has_cuda_error) {
      clue.culprits.push_back(accuse(view, Fault::gpu, "has had a CUDA error, says NCCL"));
    } else if (process->is_dead) {
      clue.culprits.push_back(accuse(view, Fault::dead, "has not answered NCCL for a minute"));
    } else {
      clue.culprits.push_back(accuse(view, Fault::frozen, "does not answer NCCL"));
    }
  }
  return clue;
}

Clue clue_in_ras_counts(const Lineup& lineup) {
  if (!lineup.scene.ras) return {};
  const RasReport& report = *lineup.scene.ras;
  const std::map<std::size_t, Standing> standings = standings_in(report);
  std::vector<std::size_t> roots;
  std::vector<std::size_t> strays;
  std::size_t most_behind = 0;
  for (const auto& [process, standing] : standings) {
    if (standing.behind.empty()) continue;
    if (standing.behind == standing.ahead && !standing.is_with_the_most) strays.push_back(process);
    if (!standing.ahead.empty()) continue;
    roots.push_back(process);
    most_behind = std::max(most_behind, standing.behind.size());
  }
  if (roots.empty() && strays.size() == 1) {
    return {{accuse(view_of_process(lineup, report.processes.at(strays[0])), Fault::mismatch,
                    "launched another collective where the others launched " +
                        standings.at(strays[0]).missed->operation)}};
  }
  // The text form does not list who is ahead, and so hides that a late rank is itself waiting.
  if (!report.launches) {
    std::erase_if(roots,
                  [&](std::size_t root) { return standings.at(root).behind.size() < most_behind; });
  }
  std::set<std::string> addresses;
  std::set<std::string_view> communicators;
  for (const std::size_t root : roots) {
    addresses.insert(report.processes.at(root).address);
    communicators.insert(standings.at(root).missed->communicator);
  }
  if (addresses.size() != 1 || (roots.size() > 1 && !report.is_confirmed)) return {};
  const Standing& first = standings.at(roots[0]);
  if (roots.size() > 1 && roots.size() > furthest_in(*first.missed).size * communicators.size())
    return {};
  const RasCohort& furthest = furthest_in(*first.missed);
  const std::string call = name_of_call(first.missed->operation, furthest.launched);
  Clue clue{.waiting = ranks_wait(furthest.size) + " in " + call};
  for (const std::size_t root : roots) {
    const RankView view = view_of_process(lineup, report.processes.at(root));
    clue.culprits.push_back(lineup.absent({&view}, call).culprits.at(0));
  }
  return clue;
}

}  // namespace shakedown::diagnose

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.h"
#include "diagnose/clues.h"

namespace shakedown::diagnose {
namespace {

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

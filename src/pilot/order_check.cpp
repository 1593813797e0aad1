#include "pilot/order_check.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "formats/rank_lines.h"

namespace shakedown::pilot {
namespace {

topology::IntendedOrder order_intended_for(const Placement& side, const Hosts& all_hosts,
                                           const fleet::Fleet& fleet) {
  topology::IntendedOrder intended{rank_map_of(side.hosts), !side.ranks_known, {}};
  for (const Host& host : all_hosts) {
    intended.aliases.emplace(host.name, host.name);
    intended.aliases.emplace(host.name, fleet.facts(host.name).hostname);
  }
  return intended;
}

std::optional<Error> strays_onto_other_side(const topology::Verification& result,
                                            const Placement& side, const Hosts& all_hosts) {
  for (const topology::MisplacedRank& wrong : result.mismatches) {
    const auto is_in = [&](const Hosts& hosts) {
      return std::ranges::find(hosts, wrong.actual_host, &Host::name) != hosts.end();
    };
    if (is_in(side.hosts) || !is_in(all_hosts)) continue;
    return could_not_run(
        fmt::format("rank {} of the {} job ran on {}, which is not one of its hosts", wrong.rank,
                    side.name, wrong.actual_host),
        "make job.command start its ranks on {host_list} or {hostfile} only");
  }
  return std::nullopt;
}

}  // namespace

std::optional<Error> check_run_order(const Setup& setup, const fleet::Fleet& fleet,
                                     const Placement& side, const os::Path& output, JobRun& run) {
  const job::JobSpec& job = setup.recipe.job.spec;
  const bool is_replay = !std::holds_alternative<std::string>(job.work);
  const Hosts all_hosts = setup.placements.hosts();
  // A run that printed nothing has nothing to read.
  const bool is_silent = std::filesystem::file_size(output) == 0;
  const formats::RankSightings sightings =
      is_silent ? formats::RankSightings{} : formats::read_rank_sightings({output.string()});
  const bool by_log = !sightings.logged.empty();
  const topology::Verification result = topology::verify_order(
      order_intended_for(side, all_hosts, fleet), by_log ? sightings.logged : sightings.probed,
      by_log ? "the NCCL log" : "the job's output");
  run.order = result.check;
  const bool is_undecided = run.order.state == order_unverified;
  if (is_undecided && !is_replay && job.per == job::Per::slot) {
    run.order = {order_verified, "shakedown started each rank on its host"};
  } else if (is_undecided && !is_replay && !by_log && sightings.probed.empty()) {
    run.order.text =
        "the job starts its own ranks and does not say where; with NCCL_DEBUG=INFO it would";
  }
  if (!is_undecided && result.unseen_ranks.empty()) {
    run.ranks = result.seen;
  } else if (!side.ranks_known || run.order.state == order_mismatch) {
    run.ranks.clear();
  }
  if (run.order.state == order_mismatch) {
    run.log.warnings.push_back("the ranks did not run in the intended order: " + run.order.text);
  }
  return strays_onto_other_side(result, side, all_hosts);
}

}  // namespace shakedown::pilot

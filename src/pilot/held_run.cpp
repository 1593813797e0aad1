
#include <fmt/format.h>

#include <algorithm>
#include <exception>

#include "fleet/all_hosts.h"
#include "formats/rank_lines.h"
#include "os/progress.h"
#include "os/random_token.h"
#include "pilot/stage.h"

namespace shakedown::pilot {

std::variant<job::JobResult, Gate> run_unspoiled(const Setup& setup, fleet::Fleet& fleet,
                                                 const Placement& side,
                                                 const std::function<job::JobResult()>& run) {
  using enum fleet::LossKind;
  for (int tries = 1;; ++tries) {
    regain_hosts(fleet, setup.placements.hosts());
    if (auto gate = gate_for_lost_hosts("job", setup, fleet)) return *gate;
    fleet::JobTerms terms{.name = os::random_token(16), .hosts = side.hosts};
    // Only a host that has no neighbour of its own borrows one from the other side.
    if (side.hosts.size() == 1) terms.witnesses = setup.placements.hosts();
    std::erase_if(terms.witnesses,
                  [&](const Host& host) { return host.name == side.hosts[0].name; });
    fleet.hold(terms);
    job::JobResult result;
    std::exception_ptr failure;
    try {
      result = run();
    } catch (const Error&) {
      failure = std::current_exception();
    }
    fleet.release();
    const Hosts lost = hosts_lost_as(fleet, side.hosts, {ours, unexplained});
    bool counts = lost.empty() || !hosts_lost_as(fleet, side.hosts, {died, cut_off}).empty();
    const std::optional<Error> loss = counts ? std::nullopt : fleet.loss(lost[0].name);
    if (loss) {
      // A host that stays away has failed, unless it was seen alive and its job did not stall.
      const bool was_ours =
          hosts_lost_as(fleet, side.hosts, {unexplained}).empty() &&
          std::ranges::count(result.run.log.failures, "hang", &Failure::kind) == 0;
      const bool is_back = regain_hosts(fleet, side.hosts);
      counts = !is_back && !was_ours;
      if (!counts && (!is_back || tries == job::most_tries_at_a_run))
        return gate_from("job", *loss);
    }
    if (counts && failure) std::rethrow_exception(failure);
    if (counts || !loss) return result;
    os::progress::note(fmt::format("job: {}; this run of the {} does not count, and is made again",
                                   loss->what(), side.name));
  }
}

void check_run_order(const Setup& setup, const fleet::Fleet& fleet, const Placement& side,
                     const os::Path& output, job::JobResult& ended) {
  JobRun& run = ended.run;
  const job::JobSpec& job = setup.recipe.job.spec;
  const bool is_replay = !std::holds_alternative<std::string>(job.work);
  const Hosts all_hosts = setup.placements.hosts();
  topology::IntendedOrder intended{rank_map_of(side.hosts), !side.ranks_known, {}};
  for (const Host& host : all_hosts) {
    intended.aliases.emplace(host.name, host.name);
    intended.aliases.emplace(host.name, fleet.facts(host.name).hostname);
  }
  // A run that printed nothing has nothing to read.
  const bool is_silent = std::filesystem::file_size(output) == 0;
  const formats::RankSightings sightings =
      is_silent ? formats::RankSightings{} : formats::read_rank_sightings({output.string()});
  const bool by_log = !sightings.logged.empty();
  const topology::Verification result =
      topology::verify_order(intended, by_log ? sightings.logged : sightings.probed,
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
  for (const topology::MisplacedRank& wrong : result.mismatches) {
    const auto is_in = [&](const Hosts& hosts) {
      return std::ranges::count(hosts, wrong.actual_host, &Host::name) > 0;
    };
    if (is_in(side.hosts) || !is_in(all_hosts)) continue;
    ended.unusable =
        could_not_run(fmt::format("rank {} of the {} job ran on {}, which is not one of its hosts",
                                  wrong.rank, side.name, wrong.actual_host),
                      "make job.command start its ranks on {host_list} or {hostfile} only");
    return;
  }
}

std::optional<Gate> gate_after_run(const std::string& stage, const Setup& setup,
                                   const job::JobResult& result, const os::Path& output,
                                   RunDirectory& directory) {
  const JobRun& run = result.run;
  if (auto gate = transport_gate(setup.recipe.job.spec, side_named(setup, run.placement), run)) {
    directory.add_stopped_run(run);
    return gate;
  }
  if (result.unusable) throw Error(*result.unusable);
  // A job that has never taken a step says nothing about either placement.
  if (!directory.evidence().runs.empty() || !run.log.records.empty() || run.log.failures.empty())
    return std::nullopt;
  return gate_from(stage,
                   could_not_run(fmt::format("the job failed on the {} before its first step: {}",
                                             run.placement, run.log.failures.front().text),
                                 "read " + output.string() + " and repair the job"));
}

}  // namespace shakedown::pilot

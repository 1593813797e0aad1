#include "pilot/held_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <exception>

#include "fleet/all_hosts.h"
#include "os/progress.h"
#include "os/random_token.h"
#include "supervise/journal_writer.h"

namespace shakedown::pilot {
namespace {

constexpr Seconds pilot_outage_limit{300};

fleet::JobTerms terms_of_run(const Setup& setup, const Placement& side) {
  fleet::JobTerms terms{.name = os::random_token(16), .hosts = side.hosts};
  // Only a host that has no neighbour of its own borrows one from the other side.
  if (side.hosts.size() > 1) return terms;
  terms.witnesses = setup.placements.hosts();
  std::erase_if(terms.witnesses, [&](const Host& host) { return host.name == side.hosts[0].name; });
  return terms;
}

}  // namespace

fleet::FleetOptions fleet_options_for(const os::Path& out) {
  return {.outage_limit = pilot_outage_limit,
          .name = supervise::name_of_own_host() + std::filesystem::weakly_canonical(out).string()};
}

std::variant<job::JobResult, Gate> run_unspoiled(const Setup& setup, fleet::Fleet& fleet,
                                                 const Placement& side,
                                                 const std::function<job::JobResult()>& run) {
  using enum fleet::LossKind;
  for (int tries = 1;; ++tries) {
    regain_hosts(fleet, setup.placements.hosts());
    if (auto gate = gate_for_lost_hosts("job", setup, fleet)) return *gate;
    fleet.hold(terms_of_run(setup, side));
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

}  // namespace shakedown::pilot

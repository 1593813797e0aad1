#include "supervise/journal.h"

#include <algorithm>
#include <cmath>

#include "plan/sources.h"
#include "records/journal.h"

namespace shakedown::plan {
namespace {

struct SupervisedFailures {
  int failures = 0;
  // Summed over the job's hosts, while it ran.
  double host_s = 0;
  // At its last start.
  int hosts = 0;
};

SupervisedFailures failures_in(const JournalEvents& journal) {
  SupervisedFailures seen;
  bool runs = false;
  double counted_until_s = 0;
  for (const JournalEvent& event : journal) {
    // Nobody watched between one supervisor's last word and the next one's first.
    if (event.event == EventKind::began) runs = false;
    if (runs) seen.host_s += seen.hosts * std::max(0.0, event.at_s - counted_until_s);
    counted_until_s = event.at_s;
    if (event.event == EventKind::started) {
      runs = true;
      seen.hosts = static_cast<int>(event.hosts.size());
    } else if (event.event == EventKind::stopped) {
      runs = false;
      if (event.is_failure()) ++seen.failures;
    }
  }
  return seen;
}

SupervisedFailures read_supervised_failures(const std::string& path) {
  const os::Path named = path;
  const bool names_file = named.filename() == "journal.jsonl";
  const SupervisedFailures seen =
      failures_in(supervise::read_journal(names_file ? named.parent_path() : named));
  if (seen.host_s > 0) return seen;
  throw bad_input({path}, "the job has not run yet, so its journal gives no rate",
                  "wait, or give --mtbf");
}

}  // namespace

Option journal_option() {
  return {"--journal", "DIR", "A supervised job's folder or journal, for its rate of failures"};
}

std::optional<models::Mtbf> read_supervised_mtbf(PlanInputs& inputs) {
  std::optional<std::string> path = inputs.text("--journal");
  const bool has_other_rate =
      inputs.has("--fault-trace") || inputs.has("--faults-per-1000-host-days");
  if (!path && !has_other_rate) path = inputs.supervised;
  if (!path) return std::nullopt;
  const SupervisedFailures seen = read_supervised_failures(*path);
  const Found supervised = given(seen.hosts, "the supervised job");
  const double hosts = inputs.need("--hosts", planned_hosts(inputs).value_or(supervised));
  inputs.note("journal_failures", "failures", models::Unit::count, {1.0 * seen.failures, *path});
  inputs.note("journal_host_s", "in a host's time of", models::Unit::seconds, {seen.host_s, *path});
  inputs.sheet.notes.emplace_back(
      "Failures are taken to be independent, and to grow with the hosts. The range's bounds are "
      "each at 95%.");
  const Seconds observed{seen.host_s / hosts};
  if (seen.failures > 0) return models::mtbf_of_count(seen.failures, observed);
  inputs.sheet.warnings.emplace_back(
      "the job has not failed yet, so the time between interruptions is only a lower bound, at "
      "95%");
  return models::Mtbf{observed / -std::log(0.05)};
}

}  // namespace shakedown::plan

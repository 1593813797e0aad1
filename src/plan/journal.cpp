#include "supervise/journal.h"

#include <cmath>

#include "models/interruptions.h"
#include "plan/sources.h"

namespace shakedown::plan {
namespace {

models::SupervisedFailures read_supervised_failures(const std::string& path) {
  const os::Path given = path;
  const bool names_file = given.filename() == "journal.jsonl";
  const models::SupervisedFailures seen =
      models::failures_in(supervise::read_journal(names_file ? given.parent_path() : given));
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
  const models::SupervisedFailures seen = read_supervised_failures(*path);
  const Found supervised{1.0 * seen.hosts, "the supervised job", models::Origin::given};
  const double hosts = inputs.need("--hosts", planned_hosts(inputs).value_or(supervised));
  inputs.note("journal_failures", "failures", models::Unit::count, {1.0 * seen.failures, *path});
  inputs.note("journal_host_s", "in a host's time of", models::Unit::seconds, {seen.host_s, *path});
  inputs.sheet.notes.emplace_back(
      "Failures are taken to be independent, and to grow with the hosts. The range's bounds are "
      "each at 95%.");
  const double observed_s = seen.host_s / hosts;
  if (seen.failures > 0) return models::mtbf_of_count(seen.failures, observed_s);
  inputs.sheet.warnings.emplace_back(
      "the job has not failed yet, so the time between interruptions is only a lower bound, at "
      "95%");
  return models::Mtbf{observed_s / -std::log(0.05)};
}

}  // namespace shakedown::plan

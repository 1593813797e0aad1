#include <fmt/format.h>

#include <algorithm>

#include "verdict/cause/path.h"

namespace shakedown::verdict::cause {
namespace {

const StorageResult* storage_of(const Evidence& evidence, const std::string& placement) {
  const auto found = std::ranges::find(evidence.storage, placement, &StorageResult::placement);
  return found == evidence.storage.end() ? nullptr : &*found;
}

// The share of the job's time in which storage is as busy as in the storage stage.
double storage_duty(const Case& given, const StorageResult& storage) {
  if (storage.during_job) return 1;
  const std::optional<StepTraffic> traffic = step_traffic(given.evidence, storage.placement);
  const double loaded_bytes_per_s =
      storage.loaded_write_bytes_per_s.value_or(0) + storage.loaded_read_bytes_per_s.value_or(0);
  // A replay's checkpoints stop its steps, so they meet no collective.
  if (!traffic || !given.candidate || loaded_bytes_per_s <= 0 || storage.job_checkpoint_bytes)
    return 0;
  return std::min(1.0, traffic->storage_bytes / given.candidate->mean_s / loaded_bytes_per_s);
}

struct StorageLoad {
  double quiet_s = 0;
  double loaded_s = 0;
  double cost_s = 0;
};

StorageLoad storage_load(const Case& given, const Placement& side) {
  const StorageResult* storage = storage_of(given.evidence, side.name);
  if (storage == nullptr || !storage->loaded_sweep) return {};
  const std::optional<double> quiet_s = given.swept_s(storage->placement);
  const std::optional<double> loaded_s = swept_time_s(&*storage->loaded_sweep, given.step.calls);
  if (!quiet_s || !loaded_s) return {};
  double cost_s = storage_duty(given, *storage) * std::max(0.0, *loaded_s - *quiet_s);
  // The sweep sees a few calls; the background probe saw the queue throughout the job.
  const std::optional<Path> path = path_of(given.evidence, side);
  if (path && storage->during_job && *loaded_s > 1.3 * *quiet_s) {
    cost_s = std::max(cost_s, link_cost(given, side, *path).queueing_s);
  }
  return {*quiet_s, *loaded_s, cost_s};
}

// What the job's own pauses show, where storage is slower from the candidate's hosts.
double longer_pauses_s(const Case& given, const StorageResult& candidate,
                       const StorageResult* baseline) {
  if (!given.candidate || given.at_p95) return 0;
  if (baseline == nullptr) return candidate.job_checkpoint_bytes ? given.candidate->pause_s : 0;
  if (!given.baseline || !candidate.checkpoint_bytes_per_s ||
      *candidate.checkpoint_bytes_per_s > 0.9 * baseline->checkpoint_bytes_per_s.value_or(0)) {
    return 0;
  }
  return std::max(0.0, given.candidate->pause_s - given.baseline->pause_s);
}

}  // namespace

void add_storage_suspects(const Case& given, Suspects& suspects) {
  const StorageResult* candidate = storage_of(given.evidence, candidate_name);
  if (candidate == nullptr) return;
  const StorageResult* baseline = storage_of(given.evidence, baseline_name);
  const StorageLoad load = storage_load(given, given.evidence.plan.candidate);
  const Placement other = given.evidence.plan.baseline.value_or(Placement{});
  const double competing_s = std::max(0.0, load.cost_s - storage_load(given, other).cost_s);
  const double pausing_s = longer_pauses_s(given, *candidate, baseline);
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

}  // namespace shakedown::verdict::cause

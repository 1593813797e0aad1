#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "fleet/mpi.h"
#include "os/progress.h"
#include "pilot/job_python.h"
#include "pilot/short_run.h"
#include "pilot/stage.h"
#include "stages/collectives/backend.h"
#include "stages/collectives/curves.h"
#include "stages/collectives/groups.h"
#include "stages/collectives/measure.h"
#include "stages/collectives/of_job.h"

namespace shakedown::pilot {
namespace {

std::optional<std::string> why_sweeps_are_skipped(const Setup& setup) {
  if (!setup.recipe.collectives) return "the recipe turns it off";
  if (total_slots(setup.placements.candidate.hosts) < 2) return "there is only one rank";
  return std::nullopt;
}

bool side_is_swept(const Evidence& evidence, const Placement& side) {
  const auto sweep = std::ranges::find(evidence.sweeps, side.name, &CollectiveSweep::placement);
  return sweep != evidence.sweeps.end() && collectives::rows_with_wrong_results(*sweep) == 0;
}

bool sweeps_are_finished(const Setup& setup, const Evidence& evidence) {
  return std::ranges::all_of(setup.placements.sides(),
                             [&](const Placement& side) { return side_is_swept(evidence, side); });
}

// What the two sides' sweeps must have in common.
struct SweepTerms {
  collectives::BackendChoice choice;
  JobCalls job;
};

CollectiveSweep sweep_side(const Setup& setup, fleet::Fleet& fleet, const Placement& side,
                           const SweepTerms& terms) {
  const collectives::SweepRecipe& recipe = setup.recipe.collectives.value();
  const JobRecipe& job = setup.recipe.job;
  collective::SweepSpec spec = recipe.spec;
  spec.backend = terms.choice.backend;
  if (recipe.job.source.empty())
    spec.job_calls = collectives::calls_to_sweep(terms.job, spec.collectives);
  std::vector<std::string> warnings;
  if (!terms.job.source.empty() && terms.job.calls.empty()) {
    warnings.emplace_back(
        "the job's own sizes are unknown, since neither a trace nor NCCL's log gave any: see "
        "collectives.short_run");
  }
  try {
    if (recipe.runs_groups && !job.parallel.empty()) {
      spec.groups =
          collectives::lay_out_groups({job.parallel, job.dimension_order, recipe.group_size,
                                       std::ranges::max(spec.sizes_bytes)},
                                      side.hosts, terms.job);
    }
  } catch (const Error& error) {
    warnings.push_back(fmt::format("job.parallel's groups were not measured: {}", error.what()));
  }
  CollectiveSweep sweep{.placement = side.name, .backend = spec.backend};
  try {
    Placement like_job = side;
    like_job.env = with_job_python(side.env, setup.recipe);
    sweep = collectives::measure_collectives(fleet, like_job, spec, recipe.stall_limit);
  } catch (const Error& error) {
    sweep.failure = error.what();
    sweep.next_step = error.next_step;
  }
  sweep.backend_reason = terms.choice.reason;
  sweep.warnings.insert(sweep.warnings.end(), warnings.begin(), warnings.end());
  collectives::mark_job_calls(sweep, terms.job);
  return sweep;
}

Gate gate_for_wrong_results(const Placement& side) {
  return gate_from("collectives",
                   could_not_run(fmt::format("collectives gave wrong results on the {} ({})",
                                             side.name, list_briefly(names_of(side.hosts))),
                                 "find the host that corrupts data with `shakedown collectives`"));
}

SweepTerms terms_before_any_run(const Setup& setup, fleet::Fleet& fleet, const Evidence& evidence) {
  const collectives::SweepRecipe& recipe = setup.recipe.collectives.value();
  for (const CollectiveSweep& earlier : evidence.sweeps) {
    if (earlier.backend != Backend::auto_)
      return {{earlier.backend, earlier.backend_reason}, earlier.job};
  }
  const auto* replay = std::get_if<collective::ReplaySpec>(&setup.recipe.job.spec.work);
  if (replay != nullptr && recipe.spec.backend == Backend::auto_) {
    return {{replay->backend, "the step replay runs over it"}, recipe.job};
  }
  std::vector<Placement> sides = setup.placements.sides();
  for (Placement& side : sides) side.env = with_job_python(side.env, setup.recipe);
  return {collectives::choose_backend(fleet, sides, recipe.spec.backend), recipe.job};
}

// A sweep that fails while every host still answers is recorded and stops nothing: the fault may
// be the backend's alone, which the job need not use.
std::optional<Gate> run_sweeps(const Setup& setup, fleet::Fleet& fleet, RunDirectory& directory) {
  SweepTerms terms = terms_before_any_run(setup, fleet, directory.evidence());
  const auto& [backend, reason] = terms.choice;
  if (const auto why = fleet::why_no_mpi(fleet, setup.placements.hosts());
      why && backend == Backend::mpi) {
    directory.add(
        SkippedStage{"collectives", *why + (reason ? "; MPI was chosen because " + *reason : "")});
    return std::nullopt;
  }
  if (reason)
    os::progress::note(fmt::format("collectives: over {}, because {}", name_of(backend), *reason));
  if (const auto steps = short_run_steps(setup.recipe, backend);
      steps && terms.job.source.empty()) {
    terms.job = calls_in_short_run(setup, fleet, directory, *steps);
    if (auto gate = gate_for_lost_hosts("collectives", setup, fleet)) return gate;
  }
  for (const Placement& side : setup.placements.sides()) {
    if (side_is_swept(directory.evidence(), side)) continue;
    const CollectiveSweep sweep = sweep_side(setup, fleet, side, terms);
    auto gate = gate_for_lost_hosts("collectives", setup, fleet);
    if (!gate || !sweep.failure) directory.add(sweep);
    if (gate) return gate;
    if (collectives::rows_with_wrong_results(sweep) > 0) return gate_for_wrong_results(side);
  }
  return std::nullopt;
}

StagePreview preview_sweeps(const Setup& setup) {
  const collective::SweepSpec& spec = setup.recipe.collectives.value().spec;
  const std::size_t sides = setup.placements.sides().size();
  StagePreview preview{
      .work = fmt::format("{} at {} on {}", counted(spec.collectives.size(), "collective"),
                          counted(spec.sizes_bytes.size(), "size"), counted(sides, "placement")),
      .time = collectives::expected_sweep_time(spec) * static_cast<double>(sides)};
  if (!spec.job_calls.empty()) {
    preview.work += fmt::format(", and {} of the job's", counted(spec.job_calls.size(), "call"));
  }
  const bool is_open = spec.backend == Backend::auto_;
  if (const auto steps = short_run_steps(setup.recipe, is_open ? Backend::nccl : spec.backend)) {
    preview.work +=
        fmt::format(", after {} of the job{}", counted(static_cast<std::size_t>(*steps), "step"),
                    short_run_steps(setup.recipe, spec.backend) ? "" : " if there are GPUs");
  }
  return preview;
}

}  // namespace

Stage collectives_stage() {
  return {"collectives", why_sweeps_are_skipped, sweeps_are_finished, run_sweeps, preview_sweeps};
}

}  // namespace shakedown::pilot

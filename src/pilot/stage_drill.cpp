#include <fmt/format.h>

#include <algorithm>

#include "drill/side.h"
#include "os/progress.h"
#include "pilot/drill.h"
#include "pilot/schedule.h"
#include "pilot/stage.h"
#include "pilot/supervised/request.h"
#include "verdict/drill_rule.h"

namespace shakedown::pilot {
namespace {

const Placement& side_to_drill(const Setup& setup, const std::string& name) {
  return name == baseline_name ? setup.placements.baseline.value() : setup.placements.candidate;
}

drill::Drill drill_on(const Setup& setup, const Placement& side) {
  const Recipe& recipe = setup.recipe;
  drill::Drill drill{recipe.drill.value(), drill_permit(setup).victim(side),
                     assignment_of(recipe, side),
                     setup.plan.stand_in || !recipe.job.spec.scratch.empty()};
  drill.real.spares = drill::spares_for(drill.options, setup.placements.known, side, drill.victim);
  std::vector<std::string> warned_already;
  lay_out(drill.real, recipe.job, recipe.cluster.topology_files, warned_already);
  return drill;
}

bool drill_is_finished(const Setup& setup, const Evidence& evidence) {
  const std::optional<std::string> name = verdict::next_side_to_drill(evidence);
  if (!name) return true;
  const bool was_passed_over =
      std::ranges::count(evidence.drills, *name, &DrillResult::placement) > 0;
  return was_passed_over && !drill_permit(setup).is_confirmed(side_to_drill(setup, *name));
}

// A drill that cannot run is no gate: the job's own evidence stands, and the verdict says the rest.
std::optional<Gate> run_drill_stage(const Setup& setup, fleet::Fleet& fleet,
                                    RunDirectory& directory) {
  while (const auto name = verdict::next_side_to_drill(directory.evidence())) {
    const Placement& side = side_to_drill(setup, *name);
    if (!drill_permit(setup).is_confirmed(side)) {
      const std::string why = drill_permit(setup).why_unconfirmed();
      directory.add(DrillResult{
          .placement = *name, .why = why, .warnings = {skipped_drill_warning(*name, why)}});
      break;
    }
    directory.add(DrillResult{.placement = *name,
                              .why = "it was cut short",
                              .host = drill_permit(setup).victim(side).name});
    os::progress::note(fmt::format("drill: starting the job on the {}", *name));
    const DrillResult result = drill::drill_side(drill_on(setup, side), fleet, directory.path());
    directory.add(result);
    if (result.outcome == DrillOutcome::not_run) break;
  }
  return std::nullopt;
}

stage::Preview preview_drill_stage(const Setup& setup) {
  const drill::DrillOptions& drill = setup.recipe.drill.value();
  const Placement& side = setup.placements.candidate;
  stage::Preview preview{
      .work = fmt::format("{} on {}", name_of(drill.fault), drill_permit(setup).victim(side).name)};
  if (!drill_permit(setup).is_confirmed(side)) {
    preview.work += ", if confirmed with --confirm-drill " + drill_permit(setup).victims();
  }
  // At most a run to reach a checkpoint; the recovery is what is not known yet.
  preview.time = expected_run_time(setup.recipe.job);
  return preview;
}

}  // namespace

stage::Stage drill_stage(const Setup& setup) {
  return {
      .name = "drill",
      .why_idle = [&](const auto&) { return drill_permit(setup).why_barred(); },
      .is_finished = [&](const auto&,
                         const Evidence& evidence) { return drill_is_finished(setup, evidence); },
      .run = [&](const auto&, fleet::Fleet& fleet,
                 RunDirectory& directory) { return run_drill_stage(setup, fleet, directory); },
      .preview = [&](const auto&) { return preview_drill_stage(setup); },
      // It loses a host on purpose.
      .watching = {.traffic = false}};
}

}  // namespace shakedown::pilot

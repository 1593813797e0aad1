#include <fmt/format.h>

#include <algorithm>

#include "os/progress.h"
#include "pilot/drill_permit.h"
#include "pilot/drill_side.h"
#include "pilot/schedule.h"
#include "pilot/stage.h"
#include "verdict/drill_rule.h"

namespace shakedown::pilot {
namespace {

const Placement& side_to_drill(const Setup& setup, const std::string& name) {
  return name == baseline_name ? setup.placements.baseline.value() : setup.placements.candidate;
}

bool drill_is_finished(const Setup& setup, const Evidence& evidence) {
  const std::optional<std::string> name = verdict::next_side_to_drill(evidence);
  if (!name) return true;
  const bool was_passed_over =
      std::ranges::count(evidence.drills, *name, &DrillResult::placement) > 0;
  return was_passed_over && !drill_is_confirmed(setup, side_to_drill(setup, *name));
}

// A drill that cannot run is no gate: the job's own evidence stands, and the verdict says the rest.
std::optional<Gate> run_drill_stage(const Setup& setup, fleet::Fleet& fleet,
                                    RunDirectory& directory) {
  while (const auto name = verdict::next_side_to_drill(directory.evidence())) {
    const Placement& side = side_to_drill(setup, *name);
    if (!drill_is_confirmed(setup, side)) {
      const std::string why = why_drill_is_unconfirmed(setup);
      directory.add(DrillResult{
          .placement = *name, .why = why, .warnings = {skipped_drill_warning(*name, why)}});
      break;
    }
    directory.add(DrillResult{
        .placement = *name, .why = "it was cut short", .host = drill_victim(setup, side).name});
    os::progress::note(fmt::format("drill: starting the job on the {}", *name));
    const DrillResult result = drill_side(setup, fleet, side, directory.path());
    directory.add(result);
    if (result.outcome == DrillOutcome::not_run) break;
  }
  return std::nullopt;
}

stage::Preview preview_drill_stage(const Setup& setup) {
  const DrillRecipe& drill = setup.recipe.drill.value();
  const Placement& side = setup.placements.candidate;
  stage::Preview preview{.work =
                             fmt::format("{} on {}", drill.fault, drill_victim(setup, side).name)};
  if (!drill_is_confirmed(setup, side)) {
    preview.work += ", if confirmed with --confirm-drill " + drill_victims(setup);
  }
  // At most a run to reach a checkpoint; the recovery is what is not known yet.
  preview.time = expected_run_time(setup.recipe.job);
  return preview;
}

}  // namespace

stage::Stage drill_stage(const Setup& setup) {
  return {
      .name = "drill",
      .why_idle = [&](const auto&) { return why_drill_is_barred(setup); },
      .is_finished = [&](const auto&,
                         const Evidence& evidence) { return drill_is_finished(setup, evidence); },
      .run = [&](const auto&, fleet::Fleet& fleet,
                 RunDirectory& directory) { return run_drill_stage(setup, fleet, directory); },
      .preview = [&](const auto&) { return preview_drill_stage(setup); },
      // It loses a host on purpose.
      .watching = {.traffic = false}};
}

}  // namespace shakedown::pilot

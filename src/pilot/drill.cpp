#include <fmt/format.h>

#include <algorithm>

#include "drill/side.h"
#include "os/progress.h"
#include "pilot/commands.h"
#include "pilot/pilot.h"
#include "pilot/save_guard.h"
#include "pilot/schedule.h"
#include "pilot/stage.h"
#include "pilot/supervised/request.h"
#include "report/wording.h"
#include "text/text_source.h"
#include "verdict/judge.h"
#include "verdict/rules.h"

namespace shakedown::pilot {
namespace {

drill::Drill drill_on(const Setup& setup, const Placement& side) {
  const Recipe& recipe = setup.recipe;
  drill::Drill drill{recipe.drill.value(), setup.permit.victim(side), assignment_of(recipe, side),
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
  return was_passed_over && !setup.permit.is_confirmed(side_named(setup, *name));
}

// A drill that cannot run is no gate: the job's own evidence stands, and the verdict says the rest.
std::optional<Gate> run_drill_stage(const Setup& setup, fleet::Fleet& fleet,
                                    RunDirectory& directory) {
  while (const auto name = verdict::next_side_to_drill(directory.evidence())) {
    const Placement& side = side_named(setup, *name);
    if (const auto why = setup.permit.why_refused(side)) {
      directory.add(DrillResult{
          .placement = *name, .why = why, .warnings = {drill::skipped_drill_warning(*name, *why)}});
      break;
    }
    directory.add(DrillResult{
        .placement = *name, .why = "it was cut short", .host = setup.permit.victim(side).name});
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
      .work = fmt::format("{} on {}", name_of(drill.fault), setup.permit.victim(side).name)};
  if (!setup.permit.is_confirmed(side)) {
    preview.work += ", if confirmed with --confirm-drill " + setup.permit.victims();
  }
  // At most a run to reach a checkpoint; the recovery is what is not known yet.
  preview.time = expected_run_time(setup.recipe.job);
  return preview;
}

struct DrillAnswer {
  DrillResult drill;
  std::optional<DrillResult> baseline_drill;
  bool passed = false;
  std::vector<Reason> reasons;
  std::string report;
};
SHAKEDOWN_FIELDS(DrillAnswer, drill, baseline_drill, passed, reasons, report)

Answer<DrillAnswer> drill_answer(const PilotResult& result) {
  const Evidence& evidence = result.evidence;
  const DrillResult* candidate = verdict::finished_drill(evidence, candidate_name);
  if (candidate == nullptr) {
    throw could_not_run("the drill did not run: " + evidence.drills.at(0).why.value_or(""),
                        "mend that, and run it again with another --out");
  }
  verdict::Findings findings;
  verdict::weigh_drills(evidence, findings);
  Answer<DrillAnswer> answer{.record = {.drill = *candidate,
                                        .baseline_drill = result.judged.baseline_drill,
                                        .passed = findings.all.empty(),
                                        .report = result.report},
                             .shown = {Preformatted{report::drill_summary(evidence)}},
                             .warnings = evidence.plan.warnings};
  answer.warnings.insert(answer.warnings.end(), findings.warnings.begin(), findings.warnings.end());
  for (const verdict::Finding& finding : findings.all) {
    answer.record.reasons.push_back(finding.reason);
    answer.shown.emplace_back(Lines{{finding.reason.text, "Next: " + finding.next_step}});
    answer.exit = finding.effect == verdict::Effect::failure_rejects ? ExitCode::rejected
                                                                     : ExitCode::inconclusive;
  }
  answer.shown.emplace_back(Paragraph{"Report: " + result.report.string()});
  return answer;
}

Answer<DrillAnswer> answer_drill(const Arguments& arguments) {
  const std::string file = arguments.text("RECIPE");
  Recipe recipe = parse_recipe_without_target(file, read_text(file));
  if (!recipe.drill) recipe.drill = drill::DrillOptions{.where = {recipe.file}};
  Setup setup = set_up(recipe, host_pool_of(recipe));
  const os::Path out = arguments.text("--out");
  if (!arguments.has("--resume")) require_room_for_run(out);
  refuse_harmful_saves(setup, out);
  if (const auto why = confirm_drill(arguments, setup)) {
    throw bad_input(recipe.drill->where, "the drill may not run: " + *why,
                    "a drill ends a worker on purpose; allow it only where that does no harm");
  }
  fleet::Fleet fleet{launcher_of(recipe), setup.placements.hosts()};
  RunDirectory directory = open_run(setup, out, arguments.has("--resume"));
  if (!drill_is_finished(setup, directory.evidence())) run_drill_stage(setup, fleet, directory);
  return drill_answer(write_report(out));
}

}  // namespace

stage::Stage drill_stage(const Setup& setup) {
  return {
      .name = "drill",
      .why_idle = [&](const auto&) { return setup.permit.why_barred(); },
      .is_finished = [&](const auto&,
                         const Evidence& evidence) { return drill_is_finished(setup, evidence); },
      .run = [&](const auto&, fleet::Fleet& fleet,
                 RunDirectory& directory) { return run_drill_stage(setup, fleet, directory); },
      .preview = [&](const auto&) { return preview_drill_stage(setup); },
      // It loses a host on purpose.
      .watching = {.traffic = false}};
}

Command drill_command() {
  return {.name = "drill",
          .summary = "End one worker of a recipe's job on purpose, and time the recovery",
          .example = "lab -- shakedown drill examples/lab/pilot.toml --out drill1",
          .options = {{.name = "RECIPE", .help = "A pilot's recipe", .required = true},
                      {.name = "--out",
                       .value = "DIR",
                       .help = "A new folder for the records and the report",
                       .required = true},
                      {.name = "--resume", .help = "Go on with the drill in DIR"},
                      confirm_drill_option()},
          .answer = answer_drill};
}

}  // namespace shakedown::pilot

#include "pilot/drill.h"

#include "pilot/commands.h"
#include "pilot/pilot.h"
#include "pilot/save_guard.h"
#include "pilot/stage.h"
#include "report/drill_text.h"
#include "text/text_source.h"
#include "verdict/drill_rule.h"

namespace shakedown::pilot {
namespace {

struct DrillAnswer {
  DrillResult drill;
  std::optional<DrillResult> baseline_drill;
  bool passed = false;
  std::vector<Reason> reasons;
  std::string report;
};
SHAKEDOWN_FIELDS(DrillAnswer, drill, baseline_drill, passed, reasons, report)

// The pilot's last stage alone, into a run directory with its report.
PilotResult run_drill(const Setup& setup, const os::Path& out, bool resume) {
  {
    fleet::Fleet fleet{launcher_of(setup.recipe), setup.placements.hosts()};
    RunDirectory directory = open_run(setup, out, resume);
    const stage::Stage stage = drill_stage(setup);
    if (!stage.is_finished(setup, directory.evidence())) stage.run(setup, fleet, directory);
  }
  PilotResult result = result_in(out);
  result.write_report();
  return result;
}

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
  if (!arguments.has("--resume")) require_room_for_run(arguments.text("--out"));
  refuse_harmful_saves(setup, arguments.text("--out"));
  if (const auto why = confirm_drill(arguments, setup)) {
    throw bad_input(recipe.drill->where, "the drill may not run: " + *why,
                    "a drill ends a worker on purpose; allow it only where that does no harm");
  }
  return drill_answer(run_drill(setup, arguments.text("--out"), arguments.has("--resume")));
}

}  // namespace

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

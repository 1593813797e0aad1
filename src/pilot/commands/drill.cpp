#include "pilot/drill.h"

#include "core/json.h"
#include "pilot/commands.h"
#include "pilot/drill_flags.h"
#include "pilot/save_guard.h"
#include "report/drill_text.h"
#include "text/text_source.h"
#include "verdict/drill_rule.h"

namespace shakedown::pilot {
namespace {

Reply drill_reply(const PilotResult& result) {
  const Evidence& evidence = result.evidence;
  const DrillResult* candidate = verdict::finished_drill(evidence, candidate_name);
  if (candidate == nullptr) {
    throw could_not_run("the drill did not run: " + evidence.drills.at(0).why.value_or(""),
                        "mend that, and run it again with another --out");
  }
  verdict::Findings findings;
  verdict::weigh_drills(evidence, findings);
  Reply reply{.json = {{"drill", *candidate},
                       {"baseline_drill", result.judged.baseline_drill},
                       {"passed", findings.all.empty()},
                       {"reasons", Json::array()},
                       {"report", result.report.string()}},
              .text = report::drill_summary(evidence),
              .warnings = evidence.plan.warnings};
  reply.warnings.insert(reply.warnings.end(), findings.warnings.begin(), findings.warnings.end());
  for (const verdict::Finding& finding : findings.all) {
    reply.json["reasons"].push_back(finding.reason);
    reply.text += "\n" + finding.reason.text + "\nNext: " + finding.next_step + "\n";
    reply.exit = finding.effect == verdict::Effect::failure_rejects ? ExitCode::rejected
                                                                    : ExitCode::inconclusive;
  }
  reply.text += "\nReport: " + result.report.string() + "\n";
  return reply;
}

Reply answer_drill(const Arguments& arguments) {
  const std::string file = arguments.text("RECIPE");
  Recipe recipe = parse_recipe_without_target(file, read_text(file));
  if (!recipe.drill) recipe.drill = DrillRecipe{.where = {recipe.file}};
  Setup setup = set_up(recipe, fleet::find_host_pool(recipe.cluster.hosts_file));
  if (!arguments.has("--resume")) require_room_for_run(arguments.text("--out"));
  refuse_harmful_saves(setup, arguments.text("--out"));
  if (const auto why = confirm_drill(arguments, setup)) {
    throw bad_input(recipe.drill->where, "the drill may not run: " + *why,
                    "a drill ends a worker on purpose; allow it only where that does no harm");
  }
  return drill_reply(run_drill(setup, arguments.text("--out"), arguments.has("--resume")));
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

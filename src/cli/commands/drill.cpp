#include "pilot/drill.h"

#include "cli/commands.h"
#include "cli/drill_options.h"
#include "cli/verdict_reply.h"
#include "pilot/save_guard.h"
#include "readers/text_source.h"
#include "report/drill_text.h"
#include "verdict/drill_rule.h"

namespace shakedown::cli {
namespace {

Reply drill_reply(const pilot::PilotResult& result) {
  const Evidence& evidence = result.evidence;
  const DrillResult* candidate = verdict::finished_drill(evidence, candidate_name);
  if (candidate == nullptr) {
    throw could_not_run("the drill did not run: " + evidence.drills.at(0).why.value_or(""),
                        "mend that, and run it again with another --out");
  }
  verdict::Findings findings;
  verdict::weigh_drills(evidence, findings);
  Reply reply{.json = {{"drill", *candidate},
                       {"baseline_drill", drill_json(evidence, baseline_name)},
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
  pilot::Recipe recipe = pilot::parse_recipe_without_target(file, readers::read_text(file));
  if (!recipe.drill) recipe.drill = pilot::DrillRecipe{.where = {recipe.file}};
  pilot::Setup setup = pilot::set_up(recipe, pilot::find_host_pool(recipe.cluster.hosts_file));
  if (!arguments.has("--resume")) require_room_for_run(arguments.text("--out"));
  pilot::refuse_harmful_saves(setup, arguments.text("--out"));
  if (const auto why = confirm_drill(arguments, setup)) {
    throw bad_input(recipe.drill->where, "the drill may not run: " + *why,
                    "a drill ends a worker on purpose; allow it only where that does no harm");
  }
  return drill_reply(pilot::run_drill(setup, arguments.text("--out"), arguments.has("--resume")));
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

}  // namespace shakedown::cli

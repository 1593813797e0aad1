#include "pilot/pilot.h"

#include "pilot/commands.h"
#include "pilot/drill.h"
#include "pilot/dry_run.h"
#include "pilot/save_guard.h"

namespace shakedown::pilot {
namespace {

struct PlannedPilot {
  Flat<DryRun> plan;
  bool dry_run = true;
};
SHAKEDOWN_FIELDS(PlannedPilot, plan, dry_run)

Answer<std::variant<report::JudgedPilot, PlannedPilot>> answer_pilot(const Arguments& arguments) {
  const Recipe recipe = read_recipe(arguments.text("RECIPE"));
  if (arguments.has("--dry-run")) {
    refuse_saves_on_this_machine(recipe);
    const DryRun plan = dry_run(recipe);
    return {PlannedPilot{plan}, dry_run_blocks(plan), plan.warnings};
  }
  Setup setup = set_up(recipe, fleet::find_host_pool(recipe.cluster.hosts_file));
  setup.stop_early = arguments.has("--stop-early");
  const std::string out = arguments.find("--out").value_or("");
  if (out.empty()) {
    throw bad_input({"--out"}, "a pilot needs a folder for its records",
                    "add --out DIR, or --dry-run to start nothing");
  }
  refuse_harmful_saves(setup, out);
  confirm_drill_or_warn(arguments, setup);
  const auto judged = run_pilot(setup, out, arguments.has("--resume")).answer();
  return {judged.record, judged.shown, judged.warnings, judged.exit};
}

}  // namespace

Command pilot_command() {
  return {
      .name = "pilot",
      .summary = "Run a recipe's job on two placements, and accept or reject the candidate",
      .example = "pilot pilot.toml --out run1",
      .options =
          {{.name = "RECIPE", .help = "The recipe; `shakedown init` writes one", .required = true},
           {.name = "--out", .value = "DIR", .help = "A new folder for the records and the report"},
           {.name = "--resume", .help = "Go on with the pilot in DIR, repeating nothing finished"},
           {.name = "--stop-early",
            .help = "Spare the job where the stages before it rule the candidate out"},
           confirm_drill_option(),
           {.name = "--dry-run",
            .help = "Start nothing; print the launch lines and expected host-hours"}},
      .answer = answer_pilot};
}

}  // namespace shakedown::pilot

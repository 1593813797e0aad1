#include "pilot/pilot.h"

#include "cli/commands.h"
#include "cli/drill_options.h"
#include "cli/pilot_reply.h"
#include "pilot/dry_run.h"
#include "pilot/save_guard.h"

namespace shakedown::cli {
namespace {

Reply answer_pilot(const Arguments& arguments) {
  const pilot::Recipe recipe = pilot::read_recipe(arguments.text("RECIPE"));
  if (arguments.has("--dry-run")) {
    pilot::refuse_saves_on_this_machine(recipe);
    const pilot::DryRun plan = pilot::dry_run(recipe);
    Reply reply{.json = plan, .text = pilot::dry_run_text(plan), .warnings = plan.warnings};
    reply.json["dry_run"] = true;
    return reply;
  }
  pilot::Setup setup = pilot::set_up(recipe, pilot::find_host_pool(recipe.cluster.hosts_file));
  setup.stop_early = arguments.has("--stop-early");
  const std::string out = arguments.find("--out").value_or("");
  if (out.empty()) {
    throw bad_input({"--out"}, "a pilot needs a folder for its records",
                    "add --out DIR, or --dry-run to start nothing");
  }
  pilot::refuse_harmful_saves(setup, out);
  confirm_drill_or_warn(arguments, setup);
  return pilot_reply(pilot::run_pilot(setup, out, arguments.has("--resume")));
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

}  // namespace shakedown::cli

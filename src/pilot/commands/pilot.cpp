#include "pilot/pilot.h"

#include <algorithm>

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

// Nodes come and go on a shared cluster, and those that are free now must not change the choice.
std::optional<fleet::HostPool> host_pool_to_resume(const Recipe& recipe, const os::Path& out) {
  std::optional<fleet::HostPool> pool = host_pool_of(recipe);
  if (!pool || !fleet::is_kubernetes(recipe.cluster) || recipe.cluster.hosts_file ||
      !recipe.cluster.zones.empty() || !is_run_directory(out)) {
    return pool;
  }
  const PilotPlan plan = read_run_directory(out).plan;
  const std::vector<std::string> chosen =
      names_of(Placements{.baseline = plan.baseline, .candidate = plan.candidate}.hosts());
  std::erase_if(pool->hosts,
                [&](const Host& host) { return std::ranges::count(chosen, host.name) == 0; });
  if (pool->hosts.size() == chosen.size()) return pool;
  throw could_not_run("the pilot needs all of its nodes to go on, but " +
                          (pool->warnings.empty() ? "some are gone" : pool->warnings.front()),
                      "wait until they are back, or start a new pilot with another --out");
}

Answer<std::variant<report::JudgedPilot, PlannedPilot>> answer_pilot(const Arguments& arguments) {
  const Recipe recipe = read_recipe(arguments.text("RECIPE"));
  if (arguments.has("--dry-run")) {
    refuse_saves_on_this_machine(recipe);
    const DryRun plan = dry_run(recipe);
    return {PlannedPilot{plan}, dry_run_blocks(plan), plan.warnings};
  }
  const std::string out = arguments.find("--out").value_or("");
  Setup setup = set_up(
      recipe, arguments.has("--resume") ? host_pool_to_resume(recipe, out) : host_pool_of(recipe));
  setup.stop_early = arguments.has("--stop-early");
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

#include "pilot/pilot.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "os/own_addresses.h"
#include "os/progress.h"
#include "os/signals.h"
#include "pilot/commands.h"
#include "pilot/dry_run.h"
#include "pilot/input_topics.h"
#include "pilot/save_guard.h"
#include "pilot/stage.h"
#include "stage/section_parts.h"
#include "stages/all/climb.h"
#include "stages/all/table.h"
#include "stages/tuning/stage.h"
#include "supervise/journal_writer.h"

namespace shakedown::pilot {
namespace {

void require_same_inputs(const Recipe& recipe, const os::Path& out, const FrozenInputs& before,
                         const FrozenInputs& now) {
  const List changes = stage::short_list(changes_between(before, now), 12);
  if (changes.items.empty()) return;
  throw bad_input(
      {recipe.file},
      fmt::format("the {} in {} cannot go on, because its inputs changed:\n    {}",
                  name_of(recipe.purpose), out.string(), join(changes.items, "\n    ")),
      "undo the change, or start a new " + name_of(recipe.purpose) + " with another --out");
}

bool job_was_measured(const Evidence& evidence) {
  return !evidence.runs.empty() || !evidence.drills.empty() || !evidence.profiles.empty() ||
         !tuning::trials_in(evidence).empty() ||
         std::ranges::any_of(evidence.sweeps,
                             [](const CollectiveSweep& sweep) { return !sweep.job.calls.empty(); });
}

RunDirectory resume_run_directory(const Setup& setup, const os::Path& out) {
  FrozenInputs before = read_frozen_inputs(out);
  FrozenInputs now = setup.frozen;
  const std::vector<std::string> changes = changes_between(before, now);
  // A typing mistake in the job must not cost the stages before it.
  if (!changes.empty() && !job_was_measured(read_run_directory(out))) {
    const auto may_change = [](const auto& input) { return is_job_start_input(input.first); };
    std::erase_if(before, may_change);
    std::erase_if(now, may_change);
  }
  require_same_inputs(setup.recipe, out, before, now);
  RunDirectory directory = RunDirectory::reopen(out);
  if (!changes.empty()) {
    // Under the lock, since another pilot may have run the job meanwhile.
    if (job_was_measured(directory.evidence()))
      require_same_inputs(setup.recipe, out, read_frozen_inputs(out), setup.frozen);
    directory.replace_plan(setup.plan, setup.frozen);
    os::progress::note("the job has no run yet, so it may change: " + join(changes, "; "));
  }
  if (directory.evidence().gate) directory.lift_gate();
  const auto& explanations = setup.plan.policy.explanations;
  if (explanations != directory.evidence().plan.policy.explanations)
    directory.explain(explanations);
  if (const auto unknown = inputs_under_another_key(read_frozen_inputs(out), setup.frozen);
      !unknown.empty()) {
    os::progress::warn(
        "this pilot began under another key, so a change to the withheld values of " +
        list_briefly(unknown) + " would not show");
  }
  const std::size_t runs = directory.evidence().runs.size();
  os::progress::note(runs == 0 ? "resuming" : "resuming with " + counted(runs, "finished run"));
  return directory;
}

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

Answer<std::variant<report::JudgedPilot, DryRun>> answer_pilot(const Arguments& arguments) {
  const Recipe recipe = read_recipe(arguments.text("RECIPE"));
  if (arguments.has("--dry-run")) {
    refuse_saves_on_this_machine(recipe);
    const DryRun plan = dry_run(recipe);
    return {plan, dry_run_blocks(plan), plan.warnings};
  }
  const std::string out = arguments.find("--out").value_or("");
  Setup setup = set_up(
      recipe, arguments.has("--resume") ? host_pool_to_resume(recipe, out) : host_pool_of(recipe));
  setup.stop_early = arguments.has("--stop-early");
  const auto judged =
      run_pilot(setup, clear_to_start(arguments, setup), arguments.has("--resume")).answer();
  return {judged.record, judged.shown, judged.warnings, judged.exit};
}

}  // namespace

std::vector<stage::Stage> pilot_stages(const Setup& setup) {
  std::vector<stage::Stage> rungs = stages::all();
  // The others work beside these or the job, or belong to an acceptance.
  std::erase_if(
      rungs, [](const stage::Stage& stage) { return !stage.run || stage.read_options == nullptr; });
  rungs.insert(rungs.end(), {job_stage(setup), drill_stage(setup)});
  return rungs;
}

RunDirectory open_run(const Setup& setup, const os::Path& out, bool resume) {
  // A launcher that is refused must leave no run directory.
  launcher_of(setup.recipe);
  RunDirectory directory = resume && is_run_directory(out)
                               ? resume_run_directory(setup, out)
                               : RunDirectory::create(out, setup.plan, setup.frozen);
  for (const std::string& warning : setup.plan.warnings) os::progress::warn(warning);
  return directory;
}

void climb(const Setup& setup, std::vector<stage::Stage> stages, RunDirectory& directory) {
  const os::InterruptNotice notice{"interrupted; what was finished is kept in " +
                                   directory.path().string() +
                                   "\n  next: go on with the same command and --resume"};
  // It waits out an outage of its own network, and ends what an earlier run in this folder left.
  fleet::FleetOptions options{.outage_limit = Seconds{300}};
  options.name = os::own_hostname() + std::filesystem::weakly_canonical(directory.path()).string();
  options.keep_going = setup.recipe.purpose == Purpose::acceptance;
  stages::climb({std::move(stages), launcher_of(setup.recipe), options, setup.recipe.cost.peers},
                setup, directory);
}

PilotResult run_pilot(const Setup& setup, const os::Path& out, bool resume) {
  RunDirectory directory = open_run(setup, out, resume);
  climb(setup, pilot_stages(setup), directory);
  return write_report(out);
}

PilotResult result_in(const os::Path& out) {
  PilotResult result{.evidence = read_run_directory(out)};
  result.judged = report::judge_pilot(result.evidence);
  result.report = std::filesystem::canonical(out) / "report.html";
  result.judged.report = result.report.string();
  return result;
}

PilotResult write_report(const os::Path& out) {
  PilotResult result = result_in(out);
  os::write_file_atomically(result.report,
                            to_html(report::pilot_document(result.evidence, result.judged)));
  return result;
}

Option confirm_drill_option() {
  return {"--confirm-drill", "HOST[,HOST]",
          "Outside the lab: the candidate's host that the drill may hurt, and the baseline's"};
}

std::optional<std::string> confirm_drill(const Arguments& arguments, Setup& setup) {
  drill::Permit& permit = setup.permit;
  std::optional<std::string> hosts = arguments.find("--confirm-drill");
  if (!hosts && !permit.why_barred() && !setup.plan.drill) hosts = permit.ask_for_confirmation();
  if (hosts) permit.confirm(*hosts);
  setup.plan.drill = !permit.why_refused(permit.candidate);
  return permit.why_refused(permit.candidate);
}

os::Path clear_to_start(const Arguments& arguments, Setup& setup) {
  os::Path out = arguments.find("--out").value_or("");
  if (out.empty()) {
    throw bad_input({"--out"}, "a pilot needs a folder for its records",
                    "add --out DIR, or --dry-run to start nothing");
  }
  refuse_harmful_saves(setup, out);
  if (const auto why = confirm_drill(arguments, setup); why && !setup.permit.why_barred())
    os::progress::warn(drill::skipped_drill_warning(candidate_name, *why));
  return out;
}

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

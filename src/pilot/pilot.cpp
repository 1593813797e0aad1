#include "pilot/pilot.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "os/interrupt_notice.h"
#include "os/progress.h"
#include "pilot/freeze.h"
#include "pilot/held_run.h"
#include "pilot/input_topics.h"
#include "pilot/stage.h"
#include "stage/section_parts.h"
#include "stages/all/climb.h"
#include "stages/all/table.h"
#include "stages/tuning/stage.h"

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

// A typing mistake in the job must not cost the stages before it.
RunDirectory reopen_with_mended_job(const Setup& setup, const os::Path& out) {
  FrozenInputs before = read_frozen_inputs(out);
  FrozenInputs now = setup.frozen;
  const std::vector<std::string> changes = changes_between(before, now);
  if (!changes.empty() && !job_was_measured(read_run_directory(out))) {
    const auto may_change = [](const auto& input) { return is_job_start_input(input.first); };
    std::erase_if(before, may_change);
    std::erase_if(now, may_change);
  }
  require_same_inputs(setup.recipe, out, before, now);
  RunDirectory directory = RunDirectory::reopen(out);
  if (changes.empty()) return directory;
  // Under the lock, since another pilot may have run the job meanwhile.
  if (job_was_measured(directory.evidence()))
    require_same_inputs(setup.recipe, out, read_frozen_inputs(out), setup.frozen);
  directory.replace_plan(setup.plan, setup.frozen);
  os::progress::note("the job has no run yet, so it may change: " + join(changes, "; "));
  return directory;
}

RunDirectory resume_run_directory(const Setup& setup, const os::Path& out) {
  RunDirectory directory = reopen_with_mended_job(setup, out);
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

}  // namespace

std::vector<stage::Stage> pilot_stages(const Setup& setup) {
  std::vector<stage::Stage> rungs = stages::that_run();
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
  fleet::FleetOptions options = fleet_options_for(directory.path());
  options.keep_going = setup.recipe.purpose == Purpose::acceptance;
  stages::climb({std::move(stages), launcher_of(setup.recipe), options, setup.recipe.cost.peers},
                setup, directory);
}

PilotResult run_pilot(const Setup& setup, const os::Path& out, bool resume) {
  RunDirectory directory = open_run(setup, out, resume);
  climb(setup, pilot_stages(setup), directory);
  PilotResult result = result_in(out);
  result.write_report();
  return result;
}

PilotResult result_in(const os::Path& out) {
  PilotResult result{.evidence = read_run_directory(out)};
  result.judged = report::judge_pilot(result.evidence);
  result.report = std::filesystem::canonical(out) / "report.html";
  result.judged.report = result.report.string();
  return result;
}

void PilotResult::write_report() const {
  os::write_file_atomically(report, to_html(report::pilot_document(evidence, judged)));
}

}  // namespace shakedown::pilot

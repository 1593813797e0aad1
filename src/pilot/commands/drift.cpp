#include "pilot/drift.h"

#include "core/text.h"
#include "document/document.h"
#include "fleet/fleet.h"
#include "formats/trace/trace_profile.h"
#include "formats/trace/trace_reader.h"
#include "pilot/commands.h"
#include "pilot/schedule.h"
#include "stages/preflight/health/judge.h"
#include "stages/preflight/measure.h"

namespace shakedown::pilot {
namespace {

PreflightResult versions_on_hosts(const Setup& setup) {
  PreflightOptions options = setup.recipe.stages.or_default<PreflightOptions>();
  options.env = stage::with_job_python(env_of_both_sides(setup.placements), setup.job.spec);
  options.before_other_stages = true;
  options.user_checks.clear();
  options.required.clear();
  options.skipped.emplace_back("dcgm");
  const Hosts hosts = setup.placements.hosts();
  fleet::Fleet fleet(launcher_of(setup.recipe), hosts, {.keep_going = true});
  return preflight::judge_hosts(preflight::collect_preflight(fleet, hosts, options), options);
}

Present present_from(const Arguments& arguments) {
  const Recipe recipe = read_recipe(arguments.text("RECIPE"));
  const std::optional<fleet::HostPool> pool = host_pool_of(recipe);
  const auto made_up = pool || arguments.has("--live") ? std::nullopt : made_up_pool(recipe);
  Present present{.setup = set_up(recipe, pool ? pool : made_up), .profile = recipe.job.profile};
  present.hosts_are_known =
      pool || (!made_up && !zones_of(present.setup.placements.hosts()).empty());
  if (arguments.has("--trace")) {
    present.profile = formats::profile_of(formats::read_traces(arguments.all("--trace")));
  }
  if (arguments.has("--live")) present.hosts = versions_on_hosts(present.setup);
  return present;
}

Blocks drift_blocks(const Drift& drift, const std::string& folder) {
  constexpr std::size_t most_changes = 8;
  Table table{{"topic", "state", "detail"}, {}};
  for (const DriftTopic& topic : drift.topics) {
    std::vector<std::string> lines = topic.changes;
    if (const std::size_t count = lines.size(); count > most_changes) {
      lines.resize(most_changes);
      lines.push_back("and " + counted(count - most_changes, "more change"));
    }
    for (const std::string& gap : topic.unchecked) lines.push_back("not checked: " + gap);
    table.rows.push_back({topic.name, name_of(topic.state), lines.empty() ? "" : lines.front()});
    for (std::size_t i = 1; i < lines.size(); ++i) table.rows.push_back({"", "", lines[i]});
  }
  std::string headline = "STALE: run these stages again: " + join(drift.rerun, ", ") + ".";
  if (!drift.stale) {
    headline = drift.unchecked.empty() ? "CURRENT: no stage needs to run again."
                                       : "NO DRIFT SEEN: but not everything could be checked.";
  }
  Lines opening{{headline}};
  if (drift.policy_changed) {
    opening.items.push_back("The policy changed, so the verdict may too: give `shakedown verdict " +
                            shell_quote(folder) + "` the new thresholds.");
  }
  return {opening, table,
          Paragraph{drift.measured_at ? "The job was last measured at " + *drift.measured_at + "."
                                      : ""}};
}

Answer<Drift> answer_drift(const Arguments& arguments) {
  const std::string folder = arguments.text("RUN_DIR");
  const Evidence evidence = read_run_directory(folder);
  const Drift drift = drift_since(evidence, read_frozen_inputs(folder), present_from(arguments));
  Answer<Drift> answer{.record = drift,
                       .shown = drift_blocks(drift, folder),
                       .exit = drift.stale ? ExitCode::rejected : ExitCode::done};
  if (evidence.runs.empty()) {
    answer.warnings.emplace_back("this pilot has no finished run of the job");
  } else if (evidence.gate || next_run(evidence, std::nullopt)) {
    answer.warnings.emplace_back(
        "this pilot is unfinished; `shakedown pilot --resume` goes on with it");
  }
  return answer;
}

}  // namespace

Command drift_command() {
  return {.name = "drift",
          .summary = "Say what has changed since a pilot, and which stages to run again",
          .example = "drift run1 pilot.toml --live",
          .options = {{.name = "RUN_DIR", .help = "The pilot's run directory", .required = true},
                      {.name = "RECIPE", .help = "The recipe as it is today", .required = true},
                      {.name = "--live", .help = "Ask the hosts for their drivers and libraries"},
                      {.name = "--trace",
                       .value = "FILE",
                       .help = "A profiler trace of today's job, or a folder of them",
                       .many = true}},
          .answer = answer_drift};
}

}  // namespace shakedown::pilot

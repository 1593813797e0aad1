#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/text.h"
#include "formats/trace/trace_tables.h"
#include "report/sections/sections.h"
#include "report/wording.h"

namespace shakedown::report {
namespace {

void add_drill_gaps(const Evidence& evidence, List& gaps) {
  const auto drill = std::ranges::find(evidence.drills, candidate_name, &DrillResult::placement);
  const bool is_recorded = drill != evidence.drills.end();
  if (!is_recorded || drill->outcome == DrillOutcome::not_run) {
    gaps.items.push_back(fmt::format("The time to recover from losing a host{}.",
                                     is_recorded && drill->why ? ": " + *drill->why : ""));
    return;
  }
  for (const DrillGap& gap : drill->not_measured) {
    gaps.items.push_back(fmt::format("In the drill, {}: {}.", gap.what, gap.why));
  }
}

}  // namespace

Section warnings_section(const Evidence& evidence, const Verdict& verdict) {
  std::vector<std::string> warnings;
  std::set<std::string> seen;
  const auto add_new = [&](const std::vector<std::string>& more) {
    for (const std::string& warning : more) {
      if (seen.insert(warning).second) warnings.push_back(warning);
    }
  };
  add_new(verdict.warnings);
  add_new(evidence.plan.warnings);
  if (evidence.net) add_new(evidence.net->warnings);
  for (const CollectiveSweep& sweep : evidence.sweeps) add_new(sweep.warnings);
  return warnings.empty() ? Section{} : Section{"Warnings", {short_list(warnings, 50)}};
}

Section not_measured_section(const Evidence& evidence, const Verdict& verdict) {
  List gaps;
  for (const SkippedStage& skipped : evidence.skipped) {
    gaps.items.push_back(fmt::format("The {} stage: {}", skipped.stage, skipped.why));
  }
  const auto add_if_absent = [&](const std::string& stage, bool absent, const char* text) {
    const bool is_listed = std::ranges::count(evidence.skipped, stage, &SkippedStage::stage) > 0;
    if (absent && !is_listed) gaps.items.emplace_back(text);
  };
  add_if_absent("preflight", !evidence.preflight, "The health of each host.");
  add_if_absent("net", !evidence.net, "Round trips and throughput between the hosts.");
  add_if_absent("collectives", evidence.sweeps.empty(), "The collectives on their own.");
  add_if_absent("storage", evidence.storage.empty(),
                "Storage, and what its traffic costs the job.");
  add_if_absent("job", evidence.runs.empty(), "The job: no run has finished.");
  for (const Threshold& threshold : thresholds_of(verdict)) {
    if (threshold.estimate || evidence.runs.empty()) continue;
    gaps.items.push_back(
        fmt::format("The {}{}.", threshold.name, threshold.waived ? ", which was waived" : ""));
  }
  if (!verdict.baseline) gaps.items.emplace_back("A baseline: the placement stands alone.");
  if (evidence.plan.candidate.hosts.empty()) {
    gaps.items.emplace_back("Where the ranks ran: the logs were imported.");
  }
  add_drill_gaps(evidence, gaps);
  if (gaps.items.empty()) return {};
  return {"Not measured", {gaps}};
}

Section limits_section(const Evidence& evidence) {
  List limits;
  if (evidence.plan.stand_in) {
    limits.items.push_back(fmt::format(
        "This ran on {}. It shows how the test works, and says nothing of any real cluster.",
        *evidence.plan.stand_in));
  }
  Seconds total{0};
  for (const JobRun& run : evidence.runs) total += Seconds{run.duration_s};
  if (total.count() > 0 && !evidence.plan.candidate.hosts.empty()) {
    limits.items.push_back(fmt::format("The job ran for {} in all, over {}.",
                                       format_duration(total),
                                       counted(evidence.runs.size(), "run")));
  }
  limits.items.insert(
      limits.items.end(),
      {"A short test misses rare faults. A clean run does not tell how often hosts will fail over "
       "weeks.",
       "The bounds cover the noise between these runs. Other tenants' traffic at another hour or "
       "on another day can move the result beyond them.",
       "The result holds for this job at this size. More hosts, or another model, batch, rank "
       "order or software version, need a new test.",
       "Speed and failures are judged, not the quality of the trained model."});
  return {"Limits of a short test", {limits}};
}

void add_titled_table(Section& section, const std::string& title, Table table) {
  if (table.rows.size() > 16) {
    section.add(FoldedTable{title, std::move(table)});
    return;
  }
  section.add(Subheading{title});
  section.add(std::move(table));
}

Section job_profile_section(const Evidence& evidence) {
  Section section{"Inside the job"};
  if (evidence.profiles.empty()) return section;
  section.add(Paragraph{
      "From profiler traces, as medians over the ranks. Collective time that no compute kernel "
      "hides is what a slower network adds to. These figures explain the verdict; they do not "
      "decide it."});
  section.add(formats::profile_table(evidence.profiles));
  for (const JobProfile& profile : evidence.profiles) {
    if (!profile.warnings.empty()) section.add(short_list(profile.warnings, 5));
    const TraceSummary& first = profile.traces.at(0);
    if (!first.collectives.empty()) {
      add_titled_table(section,
                       fmt::format("One rank's collectives in {} ({})",
                                   counted(first.steps, "step"), formats::profile_name(profile)),
                       formats::traced_collectives_table(first));
    }
    section.add(FoldedTable{fmt::format("Each trace ({})", formats::profile_name(profile)),
                            formats::traced_ranks_table(profile)});
  }
  return section;
}

Section imported_section(const Evidence& evidence) {
  Section section{"Imported files"};
  if (evidence.imported.empty()) return section;
  section.add(Paragraph{"What the other files of each side show. They do not change the verdict."});
  Table files{.header = {"side", "file", "read as"}};
  for (const ImportedFile& file : evidence.imported) {
    files.rows.push_back({file.placement, file.file,
                          file.kind.value_or("passed over: " + file.passed_over.value_or(""))});
  }
  add_titled_table(section, "Files", files);
  for (const ImportedFile& file : evidence.imported) {
    if (file.text.empty()) continue;
    section.add(Subheading{fmt::format("{}: {}", file.placement, file.file)});
    section.add(Preformatted{file.text});
  }
  return section;
}

Section recipe_section(const Evidence& evidence) {
  const std::string& recipe = evidence.plan.recipe;
  if (recipe.empty()) return {};
  return {"Recipe", {Paragraph{"As frozen before anything was measured."}, Preformatted{recipe}}};
}

}  // namespace shakedown::report

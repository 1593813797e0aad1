#include <fmt/format.h>

#include "core/text.h"
#include "formats/trace/trace_tables.h"
#include "report/sections/parts.h"
#include "report/sections/sections.h"

namespace shakedown::report {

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
  Section section{"Recipe"};
  if (evidence.plan.recipe.empty()) return section;
  section.add(Paragraph{"As frozen before anything was measured."});
  section.add(Preformatted{evidence.plan.recipe});
  return section;
}

}  // namespace shakedown::report

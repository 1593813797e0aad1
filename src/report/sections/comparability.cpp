#include "core/text.h"
#include "report/sections/sections.h"

namespace shakedown::report {

Section comparability_section(const Evidence& evidence, const Verdict& verdict) {
  Section section{"Comparability"};
  if (evidence.runs.empty()) return section;
  Table table{{"setting", "baseline", "candidate", "effect"}, {}};
  for (const Difference& difference : verdict.differences) {
    table.rows.push_back({difference.setting, difference.baseline, difference.candidate,
                          difference.allowed ? "allowed" : "blocks the verdict"});
  }
  if (table.rows.empty()) {
    section.add(Paragraph{"No difference was found in the settings that could be seen."});
  } else {
    section.add(Paragraph{"These settings are not the same in every run."});
    section.add(std::move(table));
  }
  if (!verdict.unchecked.empty()) {
    section.add(Paragraph{"Unchecked, because they could not be seen for every run: " +
                          join(verdict.unchecked, ", ") + "."});
  }
  return section;
}

}  // namespace shakedown::report

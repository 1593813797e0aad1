#include "models/plan_text.h"
#include "report/sections/sections.h"

namespace shakedown::report {

Section cost_section(const std::optional<models::Worksheet>& sheet) {
  Section section{"Money and time"};
  if (!sheet) return section;
  section.add(Paragraph{"Dollars and dates are worked out from the bytes and rates measured."});
  section.add(models::results_table(*sheet));
  for (const models::Comparison& comparison : sheet->comparisons) {
    if (comparison.rows.empty()) continue;
    if (comparison.key == "flows") {
      section.add(FoldedTable{"Traffic by purpose", models::comparison_table(comparison)});
    } else {
      section.add(models::comparison_table(comparison));
    }
  }
  for (const std::string& warning : sheet->warnings) section.add(Paragraph{warning});
  Table inputs = models::inputs_table(*sheet);
  inputs.header = {"input", "value", "origin"};
  section.add(std::move(inputs));
  section.add(List{sheet->notes});
  return section;
}

}  // namespace shakedown::report

#include "core/text.h"
#include "report/sections/net_plots.h"
#include "report/sections/sections.h"
#include "stages/net/notes.h"
#include "stages/net/tables.h"

namespace shakedown::report {

Section network_section(const Evidence& evidence) {
  Section section{"Network"};
  if (!evidence.net) return section;
  std::vector<net::TitledTable> tables = net::net_tables(*evidence.net);
  if (tables.empty()) return section;
  section.add(
      Paragraph{"Round trips and throughput for each pair of zones, in each direction. "
                "A zone paired with itself is the control."});
  section.add(std::move(tables.front().table));
  section.add(Paragraph{join(net::net_notes(*evidence.net), " ")});
  add_pair_maps(section, evidence.plan, *evidence.net);
  add_latency_tails(section, *evidence.net);
  for (auto each = tables.begin() + 1; each != tables.end(); ++each) {
    section.add(FoldedTable{each->title, std::move(each->table)});
  }
  return section;
}

}  // namespace shakedown::report

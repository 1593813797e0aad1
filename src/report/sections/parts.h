#pragma once

#include <string>
#include <vector>

#include "document/document.h"
#include "records/verdict.h"
#include "stage/section_parts.h"

// What several sections need.
namespace shakedown::report {

struct NamedRun {
  // "candidate 2", or "candidate 2, window 1".
  std::string name;
  // Without the window. Failures belong to the whole run.
  std::string whole_name;
  Series series;
  const RunSummary* summary;
};

// The baseline's runs, then the candidate's.
std::vector<NamedRun> named_runs(const Verdict& verdict);

using stage::series_of;
using stage::short_list;

// Folded where it is long.
void add_titled_table(Section& section, const std::string& title, Table table);

}  // namespace shakedown::report

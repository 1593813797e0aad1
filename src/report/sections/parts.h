#pragma once

#include <string>
#include <vector>

#include "document/document.h"
#include "records/verdict.h"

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

Series series_of(const std::string& placement);

// The first `most` items, and how many more there are.
List short_list(std::vector<std::string> items, std::size_t most);

// Folded where it is long.
void add_titled_table(Section& section, const std::string& title, Table table);

}  // namespace shakedown::report

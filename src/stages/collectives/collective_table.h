#pragma once

#include <vector>

#include "document/table.h"
#include "records/collective.h"

namespace shakedown::collectives {

// Three significant digits, without the exponent that small sizes would get.
std::string collective_bandwidth_cell(double gb_per_s);
std::string collective_ratio_cell(const std::optional<double>& ratio);
bool is_row_of_job(const CollectiveRow& row, const JobCalls& job);

// Marks the rows of the job's own calls.
Table collective_table(const std::vector<CollectiveRow>& rows, const JobCalls& job = {});
Table group_table(const std::vector<GroupRow>& rows);

}  // namespace shakedown::collectives

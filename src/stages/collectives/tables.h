#pragma once

#include <vector>

#include "document/table.h"
#include "records/collective.h"
#include "stages/collectives/curves.h"

namespace shakedown::collectives {

std::string collective_ratio_cell(const std::optional<double>& ratio);
bool is_row_of_job(const CollectiveRow& row, const JobCalls& job);

// Marks the rows of the job's own calls.
Table collective_table(const std::vector<CollectiveRow>& rows, const JobCalls& job = {});
Table group_table(const std::vector<GroupRow>& rows);

Table curve_table(const std::vector<CurvePoint>& points);

// Of each curve, only the smallest size, the largest and the candidate's worst.
Table brief_curve_table(const std::vector<CurvePoint>& points);

}  // namespace shakedown::collectives

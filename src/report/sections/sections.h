#pragma once

#include <string>

#include "document/document.h"
#include "models/worksheet.h"
#include "records/evidence.h"
#include "records/verdict.h"
#include "stage/section_parts.h"
#include "verdict/cause/cause.h"

// Each is listed in pilot_report.cpp, which hands it the results of any analysis. A section with no
// blocks is left out.
namespace shakedown::report {

Section decision_section(const Evidence& evidence, const Verdict& verdict);
Section cost_section(const std::optional<models::Worksheet>& sheet);
Section step_times_section(const Evidence& evidence, const Verdict& verdict);
Section runs_section(const Verdict& verdict);
Section comparability_section(const Evidence& evidence, const Verdict& verdict);
Section job_profile_section(const Evidence& evidence);
Section cause_section(const verdict::Cause& cause);
Section drill_section(const Evidence& evidence, const Verdict& verdict);
Section imported_section(const Evidence& evidence);
Section rank_map_section(const Evidence& evidence);
Section warnings_section(const Evidence& evidence, const Verdict& verdict);
Section not_measured_section(const Evidence& evidence, const Verdict& verdict);
Section limits_section(const Evidence& evidence);
Section recipe_section(const Evidence& evidence);

using stage::series_of;
using stage::short_list;

// Folded where it is long.
void add_titled_table(Section& section, const std::string& title, Table table);

}  // namespace shakedown::report

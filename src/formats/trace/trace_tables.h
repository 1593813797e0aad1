#pragma once

#include <string>
#include <vector>

#include "document/document.h"
#include "records/trace.h"

namespace shakedown::formats {

// "baseline", "candidate" or "given traces".
std::string profile_name(const JobProfile& profile);

// One column for each profile.
Table profile_table(const std::vector<JobProfile>& profiles);
Table traced_collectives_table(const TraceSummary& trace);
Table traced_ranks_table(const JobProfile& profile);

Blocks profile_blocks(const JobProfile& profile);

}  // namespace shakedown::formats

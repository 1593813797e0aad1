#pragma once

#include <optional>
#include <string>

#include "collective/spec.h"
#include "options/setting.h"
#include "records/collective.h"

namespace shakedown::collectives {

// The command's. A pilot takes every third of them.
inline const std::string usual_sizes = "8B..16MiB";

// What the `collectives` command, or a recipe's [collectives], asks for.
struct SweepRecipe {
  collective::SweepSpec spec{.sizes_bytes = collective::parse_sizes(usual_sizes + ":8"),
                             .backend = Backend::auto_,
                             .jitter_time = Seconds{5}};
  Seconds stall_limit{120};
  // The recipe gives no sizes, so the job's traces may choose them.
  bool sizes_are_open = true;
  // From the step replay, or from traces or an NCCL log that the user names.
  JobCalls job;
  // Of the short run that shows the job's sizes: 0 for none, unset to leave that to the pilot.
  std::optional<int> short_run_steps;
  // For job.parallel's groups.
  bool runs_groups = true;
  std::optional<Bytes> group_size;
};

SettingList settings_of(SweepRecipe& sweep);

}  // namespace shakedown::collectives

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "collective/spec.h"
#include "options/setting.h"
#include "records/collective.h"

namespace shakedown::collectives {

// What the `collectives` command, or a recipe's [collectives], asks for.
struct SweepRecipe {
  collective::SweepSpec spec;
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

// The command's. A pilot takes every third of them.
constexpr std::string_view usual_sizes = "8B..16MiB";

SweepRecipe default_sweep(std::string_view sizes);
SettingList settings_of(SweepRecipe& sweep);

// Nothing where the stage is turned off.
std::optional<SweepRecipe> read_collectives_table(const std::optional<OptionValue>& table);

}  // namespace shakedown::collectives

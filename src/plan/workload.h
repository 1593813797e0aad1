#pragma once

#include <optional>
#include <vector>

#include "models/pilot_facts.h"
#include "models/step.h"
#include "plan/sources.h"

namespace shakedown::plan {

// What a step does, in the plan and in the pilot that it starts from.
struct PlannedWorkload {
  models::Workload planned;
  models::Workload piloted;
  // What spanned the pilot's zones.
  models::Dimension piloted_span = models::Dimension::data;
  std::optional<double> tokens_per_step;
};

std::vector<PlanFlag> workload_flags();

// From the model's shape, from --bytes, or from the recipe's step replay.
PlannedWorkload read_workload(PlanInputs& inputs, int hosts,
                              const std::optional<InstanceType>& type,
                              const std::optional<models::MeasuredStep>& pilot);

}  // namespace shakedown::plan

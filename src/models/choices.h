#pragma once

#include "models/worksheet.h"
#include "records/evidence.h"
#include "records/verdict.h"

namespace shakedown::models {

// The finish date and the dollars of each way to do the plan's real run, counted from `now_s`.
void compare_choices(const Evidence& evidence, const Verdict& verdict, const Tariff& tariff,
                     double now_s, Worksheet& sheet);

// A pilot's transfer bill and choices, by its own tariff. Nothing for imported logs.
std::optional<Worksheet> pilot_cost(const Evidence& evidence, const Verdict& verdict);

}  // namespace shakedown::models

#pragma once

#include <optional>
#include <string>

#include "models/worksheet.h"
#include "records/evidence.h"

namespace shakedown::models {

// What `bytes` cost when they are all that crosses between zones in a billing period.
double bill_usd(const Tariff& tariff, double bytes);

// Notes the tariff among the inputs, and adds per_run_usd and total_usd. The range's top is what
// may have crossed.
void price_transfer(const Tariff& tariff, std::optional<Range> bytes_per_run, double runs,
                    Worksheet& sheet);

// Payload between zones that the tariff charges for, as means over a placement's runs. The low
// end is certain; the high end adds all whose way is unknown.
struct MeteredBytes {
  Range per_run;
  // Unknown where the runs took no step.
  std::optional<Range> per_step;
  int runs = 0;
};

// Unknown where no run's traffic was counted.
std::optional<MeteredBytes> metered_bytes(const Evidence& evidence, const std::string& placement,
                                          const Tariff& tariff);

// The candidate's traffic and its bill. The total is for `runs` runs, or else for the whole pilot.
void price_pilot_transfer(const Evidence& evidence, const Tariff& tariff,
                          std::optional<double> runs, Worksheet& sheet);

}  // namespace shakedown::models

#include <fmt/format.h>

#include "models/choices.h"
#include "models/transfer.h"
#include "os/clock.h"
#include "pilot/tariff.h"
#include "plan/commands.h"
#include "plan/inputs.h"
#include "verdict/judge.h"

namespace shakedown::plan {
namespace {

Tariff tariff_from(PlanInputs& inputs) {
  inputs.at_most_one_of({"--price-per-gb", "--tariff"});
  if (const auto name = inputs.text("--tariff")) return pilot::read_tariff(*name);
  if (inputs.run && !inputs.has("--price-per-gb")) {
    return inputs.run->plan.tariff.value_or(pilot::assumed_tariff());
  }
  const double price = inputs.need("--price-per-gb", {}, "--tariff aws, google, azure or FILE");
  return {.name = fmt::format("${} per GB, one way", price), .tiers = {{std::nullopt, price}}};
}

std::string fill_cost_plan(PlanInputs& inputs) {
  const Tariff tariff = tariff_from(inputs);
  Worksheet& sheet = inputs.sheet;
  if (inputs.run && !inputs.has("--bytes")) {
    const Evidence& run = *inputs.run;
    models::price_pilot_transfer(run, tariff, inputs.find("--runs"), sheet);
    models::compare_choices(run, verdict::judge(run), tariff, os::wall_clock_s(), sheet);
  } else {
    const double bytes = inputs.need("--bytes", {}, "a pilot's RUN_DIR");
    const double runs = inputs.need("--runs", assumed(1, "set with --runs"));
    models::price_transfer(tariff, Range{bytes, bytes}, runs, sheet);
  }
  const std::string bills = models::bills_text(sheet);
  return "The cost of the traffic between zones is " + (bills.empty() ? unknown : bills) + ".";
}

}  // namespace

Command plan_cost_command() {
  const PlanFlags flags = {
      {"--bytes", Unit::bytes, {0, 1e18}, "What crosses between zones in one run"},
      {"--price-per-gb", Unit::usd, {0, 100}, "Dollars for 10^9 bytes, billed once"},
      {"--runs", Unit::count, {1, 1e9}, "How many runs"}};
  return planner_command(
      {.name = "plan cost",
       .summary = "Price the traffic between zones, and each way to do the real run",
       .example = "plan cost --bytes 6TB --price-per-gb 0.01 --runs 20",
       .options = {{"--tariff", "NAME",
                    "aws, google, azure or a tariff file, instead of a price"}}},
      flags, fill_cost_plan, [] {
        return promising({"per_run_usd", "total_usd"});
      });
}

}  // namespace shakedown::plan

#include "models/spares.h"

#include "models/network.h"
#include "plan/commands.h"
#include "plan/sources.h"

namespace shakedown::plan {
namespace {

void fill_spares_plan(PlanInputs& inputs) {
  inputs.at_most_one_of({"--fault-trace", "--faults-per-1000-host-days"});
  models::SparesQuestion question{.hosts = inputs.count("--hosts", planned_hosts(inputs))};
  std::optional<Found> rate;
  std::optional<Found> repair;
  if (const std::optional<FleetTrace> fleet = read_fleet_trace(inputs, question.hosts)) {
    if (inputs.has("--repair")) {
      throw bad_input({"--repair"}, "a trace has repair times of its own", "leave one of them out");
    }
    const TracedFaults summary = inputs.traced_faults.value();
    rate = {summary.per_1000_host_days, "the trace"};
    if (!summary.mean_repair_s) {
      throw bad_input({"--fault-trace"}, "none of its faults ends, so it shows no repair",
                      "give a trace with fault_end events");
    }
    repair = {*summary.mean_repair_s, "the trace's mean"};
    question.draws = models::hosts_down_in_draws(fleet->trace, fleet->fleet_hosts, question.hosts);
  }
  question.faults_per_1000_host_days =
      inputs.need("--faults-per-1000-host-days", rate, "--fault-trace");
  question.repair = inputs.time("--repair", repair, "--fault-trace");
  question.confidence = inputs.need("--confidence");
  question.hosts_per_unit = inputs.count("--hosts-per-unit");
  question.zones = read_zones(inputs, question.hosts);
  models::plan_spares(question, inputs.sheet);
}

std::vector<PlanFlag> spares_flags() {
  using models::Unit;
  const std::vector<PlanFlag> own = {
      {"--repair",
       Unit::seconds,
       {1, 365 * models::day_s},
       "Mean time until a failed host is back"},
      {"--confidence",
       Unit::share,
       {0.5, 0.999999},
       "How much of the time spares must last",
       "99%"},
      {"--hosts-per-unit",
       Unit::count,
       {1, 1000},
       "Hosts that fail as one, such as an UltraServer's 18",
       "1"},
      {"--zones", Unit::count, {1, 100}, "How many zones the hosts are spread over", "1"}};
  return fault_flags() + own;
}

struct SparesResults {
  std::optional<int> spares;
};
SHAKEDOWN_FIELDS(SparesResults, spares)

}  // namespace

Command plan_spares_command() {
  return planner_command<SparesResults, spares_flags, fill_spares_plan>(
      {.name = "plan spares",
       .summary = "Say how many spare hosts to hold",
       .example = "plan spares --hosts 256 --faults-per-1000-host-days 4.2 --repair 5.54d",
       .options = {fault_trace_option()}});
}

}  // namespace shakedown::plan

#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "models/checkpoint.h"
#include "models/pilot_facts.h"
#include "models/plan_text.h"
#include "options/command.h"
#include "pilot/recipe.h"
#include "records/fault_trace.h"

namespace shakedown::plan {

using models::quantity_text, models::Range, models::Unit, models::Worksheet;

// A planner's numeric flag. Its key among the inputs is its name and unit: "write_time_s".
struct PlanFlag {
  std::string name;
  Unit unit = Unit::number;
  // The values that make sense.
  Range valid;
  std::string help;
  // What is assumed without it, as a user would type it.
  std::string fallback;
};

using PlanFlags = std::vector<PlanFlag>;
PlanFlags operator+(PlanFlags left, const PlanFlags& right);

// A value that does not come from a flag.
struct Found {
  double value = 0;
  std::string source;
  models::Origin origin = models::Origin::measured;
  std::optional<Range> range;
};

inline Found given(double value, std::string source) {
  return {value, std::move(source), models::Origin::given};
}
inline Found assumed(double value, std::string source) {
  return {value, std::move(source), models::Origin::assumed};
}

// Hands out a planner's inputs, and writes each on the worksheet with where it came from. A flag
// overrules what was found, and that overrules the flag's fallback.
class PlanInputs {
 public:
  PlanInputs(const Arguments& arguments, PlanFlags flags);

  bool has(const std::string& name) const { return arguments_.has(name); }
  std::optional<double> find(const std::string& name, const std::optional<Found>& found = {});
  // `otherwise` names other ways to give it, for the error.
  double need(const std::string& name, const std::optional<Found>& found = {},
              const std::string& otherwise = "");
  int count(const std::string& name, const std::optional<Found>& found = {},
            const std::string& otherwise = "") {
    return static_cast<int>(need(name, found, otherwise));
  }
  Seconds time(const std::string& name, const std::optional<Found>& found = {},
               const std::string& otherwise = "") {
    return Seconds{need(name, found, otherwise)};
  }
  std::optional<Seconds> find_time(const std::string& name,
                                   const std::optional<Found>& found = {}) {
    return std::optional<Seconds>(find(name, found));
  }
  // For an option that is no PlanFlag.
  std::optional<std::string> text(const std::string& name);
  // For an input that has no flag.
  void note(const std::string& key, const std::string& label, Unit unit, const Found& found);
  // Throws if more than one of them was typed.
  void at_most_one_of(const std::vector<std::string>& names) const;

  std::optional<models::MeasuredStep> piloted_step(const std::string& placement) const {
    return run ? models::measured_step(*run, placement) : std::nullopt;
  }
  // The sheet's, and one for each typed flag that nothing asked for.
  std::vector<std::string> warnings() const;

  Worksheet sheet;
  // What RUN_DIR holds.
  std::optional<Evidence> run;
  // RUN_DIR, where it is a supervisor's.
  std::optional<std::string> supervised;
  // By flag: what a type of host, a trace or the run has said. It comes before `found`.
  std::map<std::string, Found> known;

 private:
  const PlanFlag& flag(const std::string& name) const;

  Arguments arguments_;
  PlanFlags flags_;
  std::set<std::string> used_;
};

std::optional<pilot::Recipe> recipe_of_run(const PlanInputs& inputs);
// Empty where there is no run, or its recipe has none.
Decision decision_of_run(const PlanInputs& inputs);
// The real run's size where the recipe gives it, or else the candidate's.
std::optional<Found> planned_hosts(const PlanInputs& inputs);

// A worksheet's record, with the keys of the results on which programs may rely.
Shape promising(const std::vector<std::string>& numbers,
                const std::vector<std::string>& whole = {});

// Writes the worksheet, and gives the answer in a sentence.
using FillPlan = std::string (*)(PlanInputs&);

// The command with RUN_DIR and `flags` before its own options.
Command planner_command(Command command, const PlanFlags& flags, FillPlan fill, Shape::Of record);

// The inputs that several planners share, each from flags, a file or the run directory.

constexpr Range plan_host_counts{1, 1e6};
constexpr Range plan_rates{1e3, 1e15};
constexpr Range plan_sizes{1, 1e17};
constexpr Range plan_times{1e-3, 3e9};
constexpr Range plan_waits{0, 30 * models::day_s};
constexpr Range plan_repairs{1, 365 * models::day_s};
constexpr Range plan_shares{0.001, 1};

// faults.cpp

// In 1,000 host-days.
inline const Found usual_fault_rate = assumed(3.8, "as in Llama 3's training");
inline const PlanFlag parameters_flag{
    "--parameters", Unit::number, {1e3, 1e15}, "The model's parameters, such as 70e9"};
inline const Option fault_trace_option{"--fault-trace", "FILE",
                                       "A fleet's faults, as fault_start and fault_end events"};
inline const Option journal_option{
    "--journal", "DIR", "A supervised job's folder or journal, for its rate of failures"};

struct FleetTrace {
  FaultTrace trace;
  int hosts = 0;
};

// --hosts, the fault rate, and the fleet behind the trace.
PlanFlags fault_flags();
// For a job on `hosts`. Makes its rate known to `inputs`, and its mean repair if any fault ended.
std::optional<FleetTrace> read_fleet_trace(PlanInputs& inputs, int hosts);

// fault_flags(), and those of the checkpoint, the MTBF and the restart.
PlanFlags recovery_flags();
std::optional<double> read_checkpoint_size(PlanInputs& inputs);
// Assumes `fallback` where nothing gives the time; without one that is an error.
Seconds read_write_time(PlanInputs& inputs, std::optional<Seconds> fallback = {});
models::Recovery read_recovery(PlanInputs& inputs, Seconds write);

// network.cpp

inline const PlanFlag zones_flag{
    "--zones", Unit::count, {1, 100}, "How many zones the hosts are spread over", "1"};
inline const Option instance_type_option{"--instance-type", "TYPE",
                                         "Take the makers' figures for it, such as p5.48xlarge"};

// Those of the hosts' network and of the link between zones.
PlanFlags network_flags();
// Makes the makers' figures known to `inputs`.
void read_instance_type(PlanInputs& inputs);
// The accelerators' own link, derated as the network is.
double read_fast_link(PlanInputs& inputs);
// From the makers' figures, or from `fit` wherever no flag overrules it.
models::Fabric read_fabric(PlanInputs& inputs, const std::optional<models::SweepFit>& fit);
bool has_link_flags(const PlanInputs& inputs);
// What the flags leave out comes from the pilot.
models::ZoneLink read_zone_link(PlanInputs& inputs);
// Two where only a link's flags say that there are several.
int read_zones(PlanInputs& inputs, int hosts);

// workload.cpp

// What a step does, in the plan and in the pilot that it starts from.
struct PlannedWorkload {
  models::Workload planned;
  models::Workload piloted;
  // What spanned the pilot's zones.
  models::Dimension piloted_span = models::Dimension::data;
  std::optional<double> tokens_per_step;
};

PlanFlags workload_flags();

// From the model's shape, from --bytes, or from the recipe's step replay.
PlannedWorkload read_workload(PlanInputs& inputs, int hosts,
                              const std::optional<models::MeasuredStep>& pilot);

}  // namespace shakedown::plan

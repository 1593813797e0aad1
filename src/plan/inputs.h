#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "models/worksheet.h"
#include "options/command.h"
#include "records/evidence.h"

namespace shakedown::plan {

// A planner's numeric flag. Its key among the inputs is its name and unit: "write_time_s".
struct PlanFlag {
  std::string name;
  models::Unit unit = models::Unit::number;
  // The values that make sense.
  models::Range valid;
  std::string help;
  // What is assumed without it, as a user would type it.
  std::string fallback;
};

// A value that does not come from a flag.
struct Found {
  double value = 0;
  std::string source;
  models::Origin origin = models::Origin::measured;
  std::optional<models::Range> range;
};

struct TracedFaults {
  double per_1000_host_days = 0;
  std::optional<double> mean_repair_s;
};

// Hands out a planner's inputs, and writes each on the worksheet with where it came from. A flag
// overrules what was found, and that overrules the flag's fallback.
class PlanInputs {
 public:
  PlanInputs(const Arguments& arguments, std::vector<PlanFlag> flags);

  bool has(const std::string& name) const { return arguments_.has(name); }
  std::optional<double> find(const std::string& name, const std::optional<Found>& found = {});
  // `otherwise` names other ways to give it, for the error.
  double need(const std::string& name, const std::optional<Found>& found = {},
              const std::string& otherwise = "");
  // For an option that is no PlanFlag.
  std::optional<std::string> text(const std::string& name);
  // For an input that has no flag.
  double note(const std::string& key, const std::string& label, models::Unit unit,
              const Found& found);
  // Throws if more than one of them was typed.
  void at_most_one_of(const std::vector<std::string>& names) const;

  // The sheet, with a warning for each typed flag that nothing asked for.
  Reply reply() const;

  models::Worksheet sheet;
  // What RUN_DIR holds.
  std::optional<Evidence> run;
  // RUN_DIR, where it is a supervisor's.
  std::optional<std::string> supervised;
  // Once --fault-trace has been read, which may be standard input.
  std::optional<TracedFaults> traced_faults;

 private:
  const PlanFlag& flag(const std::string& name) const;

  Arguments arguments_;
  std::vector<PlanFlag> flags_;
  std::set<std::string> used_;
};

// A command that also takes RUN_DIR and `flags`, and prints what `fill` wrote.
Command planner_command(Command command, const std::vector<PlanFlag>& flags,
                        void (*fill)(PlanInputs&));

std::vector<PlanFlag> operator+(std::vector<PlanFlag> left, const std::vector<PlanFlag>& right);

}  // namespace shakedown::plan

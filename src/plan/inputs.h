#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/json.h"
#include "models/plan_text.h"
#include "models/worksheet.h"
#include "options/command.h"
#include "pilot/recipe.h"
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

inline Found given(double value, std::string source) {
  return {value, std::move(source), models::Origin::given};
}
inline Found assumed(double value, std::string source) {
  return {value, std::move(source), models::Origin::assumed};
}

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
  double note(const std::string& key, const std::string& label, models::Unit unit,
              const Found& found);
  // Throws if more than one of them was typed.
  void at_most_one_of(const std::vector<std::string>& names) const;

  // The sheet's, and one for each typed flag that nothing asked for.
  std::vector<std::string> warnings() const;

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

std::optional<pilot::Recipe> recipe_of_run(const PlanInputs& inputs);
// The real run's size where the recipe gives it, or else the candidate's.
std::optional<Found> planned_hosts(const PlanInputs& inputs);

// A worksheet, and the results in it on which programs may rely.
template <typename Promised>
struct PlanRecord {
  Flat<models::WorksheetRecord> sheet;
  Flat<Promised> promised;
};
template <typename Promised>
SHAKEDOWN_FIELDS(PlanRecord<Promised>, sheet, promised)

// RUN_DIR, `flags`, and then `others`.
std::vector<Option> planner_options(const std::vector<PlanFlag>& flags,
                                    const std::vector<Option>& others);

// A command that also takes RUN_DIR and `flags`, and answers with what `fill` wrote.
template <typename Promised, std::vector<PlanFlag> (*flags)(), void (*fill)(PlanInputs&)>
Command planner_command(Command command) {
  command.options = planner_options(flags(), command.options);
  command.answer = +[](const Arguments& arguments) {
    PlanInputs inputs(arguments, flags());
    fill(inputs);
    const models::WorksheetRecord sheet = models::record_of(inputs.sheet);
    return Answer<PlanRecord<Promised>>{{sheet, Json(sheet).get<Promised>()},
                                        models::worksheet_blocks(inputs.sheet),
                                        inputs.warnings()};
  };
  return command;
}

std::vector<PlanFlag> operator+(std::vector<PlanFlag> left, const std::vector<PlanFlag>& right);

}  // namespace shakedown::plan

#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "models/pilot_facts.h"
#include "models/plan_text.h"
#include "options/command.h"
#include "pilot/recipe.h"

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

}  // namespace shakedown::plan

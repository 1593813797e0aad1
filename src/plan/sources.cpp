#include "plan/sources.h"

#include <numeric>

#include "core/json.h"
#include "text/toml_document.h"

namespace shakedown::plan {

std::optional<pilot::Recipe> recipe_of_run(const PlanInputs& inputs) {
  if (!inputs.run) return std::nullopt;
  const std::string name = "the run's recipe";
  Json values = parse_toml(name, inputs.run->plan.recipe).values;
  // These name files that the run directory does not hold.
  values.erase("cost");
  values["job"].erase("trace");
  if (values.contains("decision")) values["decision"].erase("offers");
  return pilot::parse_recipe(name, to_toml(values));
}

std::optional<Found> planned_hosts(const PlanInputs& inputs) {
  const std::optional<pilot::Recipe> recipe = recipe_of_run(inputs);
  if (!recipe) return std::nullopt;
  if (recipe->decision && !recipe->decision->hosts_per_zone.empty()) {
    const std::vector<int>& counts = recipe->decision->hosts_per_zone;
    return Found{std::accumulate(counts.begin(), counts.end(), 0.0), "the recipe's [decision]",
                 models::Origin::given};
  }
  return Found{static_cast<double>(inputs.run->plan.candidate.hosts.size()),
               "the pilot's candidate", models::Origin::given};
}

}  // namespace shakedown::plan

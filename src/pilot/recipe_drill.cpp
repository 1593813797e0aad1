#include "core/text.h"
#include "pilot/recipe_tables.h"

namespace shakedown::pilot {
namespace {

void read_drill_hosts(const OptionValue& table, DrillRecipe& drill) {
  if (const auto host = table.find("host")) drill.host = host->text();
  if (const auto host = table.find("baseline_host")) drill.baseline_host = host->text();
  if (const auto spares = table.find("spares")) {
    std::vector<std::string> names;
    for (const OptionValue& item : spares->items()) {
      for (std::string& name : item.parsed(expand_host_list)) names.push_back(std::move(name));
    }
    drill.spares = names;
  }
  if (const auto hosts = table.find("resize_to")) drill.resize_to = hosts->count();
}

}  // namespace

DrillRecipe read_drill_table(const OptionValue& table) {
  table.allow_only({"enabled", "production", "host", "baseline_host", "fault", "recovery", "spares",
                    "resize_to", "checkpoints", "steady_steps", "useful_share", "limit"});
  DrillRecipe drill{.where = table.where()};
  if (const auto production = table.find("production")) drill.production = production->boolean();
  read_drill_hosts(table, drill);
  if (const auto fault = table.find("fault")) {
    drill.fault = fault->choice({"kill", "freeze", "terminate"});
  }
  if (const auto recovery = table.find("recovery")) {
    drill.job_recovers = recovery->choice({"supervisor", "job"}) == "job";
  }
  if (const auto folder = table.find("checkpoints")) {
    if (folder->json().is_boolean()) {
      drill.needs_checkpoint = folder->boolean();
    } else if (folder->text().starts_with("{scratch}")) {
      drill.checkpoints = folder->text();
    } else {
      drill.checkpoints = folder->path().string();
    }
  }
  if (const auto steps = table.find("steady_steps")) drill.steady_steps = steps->count(2);
  if (const auto share = table.find("useful_share")) {
    drill.useful_share =
        share->json().is_string() ? share->parsed(parse_share) : share->positive_number();
    if (drill.useful_share <= 0 || drill.useful_share > 1) {
      throw share->wrong("must lie above 0, and at most at 1", "write 0.9 for 90%");
    }
  }
  if (const auto limit = table.find("limit")) drill.limit = limit->positive_duration();
  return drill;
}

}  // namespace shakedown::pilot

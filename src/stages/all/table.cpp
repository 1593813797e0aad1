#include "stages/all/table.h"

#include "stages/burn/stage.h"
#include "stages/collectives/stage.h"
#include "stages/fabric/stage.h"
#include "stages/monitor/stage.h"
#include "stages/net/stage.h"
#include "stages/preflight/stage.h"
#include "stages/storage/stage.h"
#include "stages/traffic/traffic.h"
#include "stages/transport/stage.h"
#include "stages/tuning/stage.h"

namespace shakedown::stages {

const std::vector<stage::Stage>& all() {
  // clang-format off
  static const std::vector<stage::Stage> table = {
      preflight::preflight_stage(),
      burn::burn_stage(),
      transport::transport_stage(),
      net::net_stage(),
      collectives::collectives_stage(),
      storage::storage_stage(),
      monitor::monitor_stage(),
      traffic::traffic_stage(),
      fabric::fabric_stage(),
      tuning::tuning_stage(),
  };
  // clang-format on
  return table;
}

std::vector<std::string> table_names() {
  std::vector<std::string> names;
  for (const stage::Stage& stage : all()) {
    if (stage.read_options != nullptr) names.push_back(stage.name);
  }
  return names;
}

stage::Options read_options(const std::optional<OptionValue>& recipe) {
  stage::Options options;
  for (const stage::Stage& stage : all()) {
    if (stage.read_options == nullptr) continue;
    const std::optional<OptionValue> table = recipe ? recipe->find(stage.name) : std::nullopt;
    // A table that is turned off is checked all the same.
    std::any read = stage.read_options(table);
    const std::optional<OptionValue> enabled = table ? table->find("enabled") : std::nullopt;
    if (!enabled || enabled->boolean()) options.turn_on(stage.name, std::move(read));
  }
  return options;
}

std::vector<Section> sections_of(const Evidence& evidence) {
  std::vector<Section> sections;
  for (const stage::Stage& stage : all()) {
    if (stage.section != nullptr) sections.push_back(stage.section(evidence));
  }
  return sections;
}

}  // namespace shakedown::stages

#include "pilot/recipe.h"

#include <algorithm>

#include "pilot/placeholders.h"
#include "pilot/recipe_tables.h"
#include "pilot/transport.h"
#include "records/recipe_secrets.h"
#include "stages/all/table.h"
#include "text/text_source.h"
#include "verdict/policy_options.h"

namespace shakedown::pilot {
namespace {

// Finds, before any host is paid for, the recipes that could never give a verdict.
void require_something_to_judge_by(const Recipe& recipe) {
  const Policy& policy = recipe.policy;
  if (!recipe.baseline && !policy.min_tokens_per_s && !policy.min_samples_per_s) {
    throw bad_input(recipe.candidate.hosts_where,
                    "the candidate has neither a baseline nor a target to be judged against",
                    "add [baseline], or min_tokens_per_s or min_samples_per_s under [policy]");
  }
  const auto* replay = std::get_if<collective::ReplaySpec>(&recipe.job.spec.work);
  if (replay != nullptr &&
      (policy.min_samples_per_s || (policy.min_tokens_per_s && !replay->tokens_per_step))) {
    throw bad_input({recipe.file}, "the step replay does not count what the policy's target is in",
                    "use policy.min_tokens_per_s, and give job.replay.tokens_per_step");
  }
}

}  // namespace

bool stage_is_enabled(const OptionValue& table) {
  const std::optional<OptionValue> enabled = table.find("enabled");
  return !enabled || enabled->boolean();
}

Recipe read_recipe(const std::string& file) { return parse_recipe(file, read_text(file)); }

Recipe parse_recipe(const std::string& file, std::string_view text) {
  Recipe recipe = parse_recipe_without_target(file, text);
  require_something_to_judge_by(recipe);
  return recipe;
}

Recipe parse_recipe_without_target(const std::string& file, std::string_view text) {
  const TomlDocument document = parse_toml(file, text);
  learn_recipe_secrets(document.values);
  const OptionValue top(document);
  std::vector<std::string> tables = stages::table_names();
  tables.insert(tables.begin(), {"cluster", "baseline", "candidate"});
  tables.insert(tables.end(), {"job", "supervise", "settings", "policy", "transport", "drill",
                               "cost", "decision", "tune"});
  top.allow_only(tables);
  Recipe recipe{.file = file, .values = document.values};
  if (const auto cluster = top.find("cluster")) recipe.cluster = read_cluster_table(*cluster);
  recipe.job = read_job_table(top.need("job", "a [job] table; `shakedown init` writes a recipe"),
                              read_own_placeholders(top));
  if (top.find(baseline_name)) recipe.baseline = read_placement_table(top, baseline_name);
  recipe.candidate = read_placement_table(top, candidate_name);
  recipe.stages = stages::read_options(top);
  if (const auto table = top.find("supervise"))
    recipe.supervise = supervise::read_supervise_table(*table);
  if (const auto policy = top.find("policy")) recipe.policy = verdict::read_policy_table(*policy);
  if (const auto table = top.find("drill")) {
    const drill::DrillOptions options = drill::read_drill_table(*table);
    if (stage_is_enabled(*table)) recipe.drill = options;
  }
  recipe.cost = read_cost_table(top.find("cost"));
  if (const auto decision = top.find("decision")) recipe.decision = read_decision_table(*decision);
  read_transport_table(top, recipe);
  return recipe;
}

}  // namespace shakedown::pilot

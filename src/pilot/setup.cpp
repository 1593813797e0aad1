#include "pilot/setup.h"

#include <fmt/format.h>

#include <set>

#include "core/text.h"
#include "pilot/drill.h"
#include "pilot/freeze.h"
#include "pilot/job_launcher.h"
#include "pilot/rank_order.h"
#include "pilot/schedule.h"
#include "records/recipe_secrets.h"
#include "stages/net/options.h"
#include "text/toml_document.h"
#include "verdict/comparability.h"

namespace shakedown::pilot {
namespace {

// srun's container plug-in takes a file or a registry's name; only a file here can be watched.
std::optional<ImageFile> image_in_launcher_args(const ClusterRecipe& cluster) {
  const std::string flag = "--container-image";
  std::string previous;
  for (const std::string& word : cluster.launcher_args) {
    std::string path = previous == flag ? word : "";
    if (word.starts_with(flag + "=")) path = word.substr(flag.size() + 1);
    std::error_code ignored;
    if (std::filesystem::is_regular_file(path, ignored))
      return ImageFile{path, cluster.launcher_where};
    previous = word;
  }
  return std::nullopt;
}

// The side as it is stored. Its image is frozen, and counts as part of its software.
Placement stored_placement(Placement placement, const PlacementRecipe& side, Setup& setup) {
  placement = placement_without_secrets(std::move(placement), setup.recipe.values);
  if (const auto image = side.image ? side.image : image_in_launcher_args(setup.recipe.cluster)) {
    const std::string fingerprint = image_fingerprint(*image);
    setup.frozen[fmt::format("{} image {}", side.name, image->path.filename().string())] =
        fingerprint;
    std::string& software = placement.settings[setting::software];
    software += (software.empty() ? "image of " : "; image of ") + fingerprint;
  }
  return placement;
}

std::optional<std::string> stand_in_for_hosts(const ClusterRecipe& cluster) {
  const std::string launcher = cluster.launcher.size() == 1 ? cluster.launcher[0] : "";
  if (launcher == "local") return "loopback";
  if (fleet::inside_lab()) return "an emulated lab";
  return std::nullopt;
}

std::optional<std::string> instance_type_in_topology(const ClusterRecipe& cluster,
                                                     const Hosts& hosts) {
  std::vector<std::string> said_already;
  const HostSites sites(cluster.topology_files, said_already);
  std::set<std::optional<std::string>> types;
  for (const Host& host : hosts) {
    const SitedHost* site = sites.find(host);
    types.insert(site != nullptr ? site->instance_type : std::nullopt);
  }
  return types.size() == 1 ? *types.begin() : std::nullopt;
}

bool are_alike(const Placement& one, const Placement& other) {
  return names_of(one.hosts) == names_of(other.hosts) && one.env == other.env &&
         one.settings == other.settings;
}

void warn_of_weak_plan(const Recipe& recipe, PilotPlan& plan) {
  std::vector<std::string>& warnings = plan.warnings;
  for (std::string& warning : launcher_warnings(recipe.job.spec, plan.candidate)) {
    warnings.push_back(std::move(warning));
  }
  const auto* command = std::get_if<std::string>(&recipe.job.spec.work);
  const bool job_knows_its_side = command != nullptr && contains(*command, "{placement}");
  if (plan.baseline && are_alike(*plan.baseline, plan.candidate) && !job_knows_its_side) {
    warnings.emplace_back(
        "both sides have the same hosts, order and settings, so this pilot measures only its own "
        "noise");
  }
  for (const Difference& difference : verdict::differing_variables(plan)) {
    if (difference.allowed) continue;
    warnings.push_back(fmt::format(
        "{0} differs between the placements and may change the work, so these runs will decide "
        "nothing; if that is meant, add \"{0}\" to policy.allow",
        difference.setting));
  }
  const int runs = plan.looks.front() * (recipe.baseline ? 2 : 1);
  const std::optional<Seconds> run_time = expected_run_time(recipe.job);
  if (recipe.job.budget && run_time && *run_time * runs > *recipe.job.budget) {
    warnings.push_back(
        fmt::format("the first {} runs take about {}, more than job.budget ({}); the budget limits "
                    "only added runs",
                    runs, format_duration(*run_time * runs), format_duration(*recipe.job.budget)));
  }
}

}  // namespace

std::optional<fleet::HostPool> host_pool_of(const Recipe& recipe) {
  return fleet::find_host_pool(recipe.cluster, recipe.cluster.hosts_file);
}

Setup set_up(const Recipe& recipe, const std::optional<fleet::HostPool>& pool) {
  Setup setup;
  setup.recipe = recipe;
  if (fleet::is_kubernetes(recipe.cluster)) setup.pods = launcher_of(recipe).pods;
  setup.stand_in = stand_in_for_hosts(recipe.cluster);
  const JobRecipe& job = recipe.job;
  setup.job = {job.spec, job.shape, job.profile};
  setup.options = recipe.stages;
  setup.host_rate = recipe.stages.or_default<net::NetOptions>().expected_rate;
  PilotPlan& plan = setup.plan;
  setup.placements = choose_placements(recipe, pool, plan.warnings);
  setup.frozen = freeze(recipe, setup.placements);
  plan.recipe = to_toml(recipe_without_secrets(recipe.values));
  if (recipe.baseline && setup.placements.baseline) {
    plan.baseline = stored_placement(*setup.placements.baseline, *recipe.baseline, setup);
    setup.placements.baseline->settings = plan.baseline->settings;
  }
  plan.candidate = stored_placement(setup.placements.candidate, recipe.candidate, setup);
  setup.placements.candidate.settings = plan.candidate.settings;
  plan.policy = recipe.policy;
  plan.finds_warmup = recipe.job.spec.finds_warmup;
  plan.tariff = recipe.cost.tariff;
  plan.decision = recipe.decision;
  if (plan.decision && plan.baseline && !plan.decision->instance_type) {
    plan.decision->instance_type = instance_type_in_topology(recipe.cluster, plan.baseline->hosts);
  }
  plan.looks = plan_looks(recipe);
  plan.stand_in = setup.stand_in;
  warn_of_weak_plan(recipe, plan);
  settle_drill(setup);
  if (const auto why = drill_permit(setup).why_barred();
      why && (recipe.drill || plan.policy.max_recovery_s)) {
    plan.warnings.push_back(skipped_drill_warning(candidate_name, *why));
  }
  return setup;
}

fleet::Launcher launcher_of(const Recipe& recipe) { return fleet::launcher_of(recipe.cluster); }

}  // namespace shakedown::pilot

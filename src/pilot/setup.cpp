#include "pilot/setup.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <sys/stat.h>

#include <fstream>
#include <set>

#include "core/host_line.h"
#include "core/json.h"
#include "core/secrets.h"
#include "core/text.h"
#include "pilot/job_launcher.h"
#include "pilot/schedule.h"
#include "records/digest.h"
#include "records/recipe_secrets.h"
#include "stages/net/options.h"
#include "text/toml_document.h"
#include "verdict/judge.h"

namespace shakedown::pilot {
namespace {

// Reading all of a 30 GB image would take minutes of paid hosts.
constexpr std::streamoff image_sample_bytes = std::streamoff{16} << 20;

void freeze_recipe_values(const Json& value, const std::string& name, FrozenInputs& inputs) {
  if (value.is_object()) {
    for (const auto& entry : value.items()) {
      freeze_recipe_values(entry.value(), member_name(name, entry.key()), inputs);
    }
  } else {
    inputs[name] = value.is_number() ? fmt::format("{}", value.get<double>()) : to_text(value);
  }
}

// The first digest can be compared anywhere, and the second also covers the script's secrets.
std::string script_digest(const std::string& text) {
  const std::string clean = SecretCleaner().clean(text);
  return short_digest(clean) +
         (clean == text ? "" : " withheld-" + seal_digest(short_digest(text)));
}

// Only by their endings can the job's inputs be told from the files that it writes.
void freeze_job_scripts(const job::JobSpec& job, FrozenInputs& inputs) {
  static const RE2 script{R"(([\w./+-]+\.(?:py|sh|ya?ml|gin))\b)"};
  const auto* command = std::get_if<std::string>(&job.work);
  if (command == nullptr) return;
  re2::StringPiece rest{*command};
  for (std::string name; RE2::FindAndConsume(&rest, script, &name);) {
    if (const auto text = os::read_file(os::Path(job.directory) / name)) {
      inputs["the digest of " + name] = script_digest(*text);
    }
  }
}

// Stands for the content of a container image or any other file.
std::string image_fingerprint(const ImageFile& image) {
  struct stat status {};
  std::ifstream file;
  if (::stat(image.path.c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
    file.open(image.path, std::ios::binary);
  }
  const std::streamoff size = status.st_size;
  std::string sample(static_cast<std::size_t>(std::min(size, 2 * image_sample_bytes)), '\0');
  const bool whole = std::ssize(sample) == size;
  if (whole) {
    file.read(sample.data(), size);
  } else {
    file.read(sample.data(), image_sample_bytes).seekg(-image_sample_bytes, std::ios::end);
    file.read(sample.data() + image_sample_bytes, image_sample_bytes);
  }
  if (!file.is_open() || !file) {
    throw bad_input(image.where, "cannot read the image file " + image.path.string(),
                    "name a file on this machine, or give the image's name as settings.software");
  }
  const std::string changed_at = whole ? "" : fmt::format(", modified at {}", status.st_mtime);
  return fmt::format("{} bytes, digest {}{}", size, short_digest(sample), changed_at);
}

// The recipe's values and the hosts that they led to, without secrets.
FrozenInputs freeze(const Recipe& recipe, const Placements& placements) {
  FrozenInputs inputs;
  Json values = recipe_without_secrets(recipe.values);
  // A failure can be explained only after it has happened.
  if (values.contains("policy")) values["policy"].erase("explanations");
  freeze_recipe_values(values, "", inputs);
  freeze_job_scripts(recipe.job.spec, inputs);
  if (const std::optional<std::string>& path = recipe.cluster.kubernetes.pod_template) {
    inputs["the digest of cluster.pod_template"] = script_digest(os::read_file(*path).value_or(""));
  }
  // The hosts count, not the name of the file that lists them.
  inputs.erase("cluster.hosts");
  for (const Placement& side : placements.sides()) {
    for (std::size_t i = 0; i < side.hosts.size(); ++i) {
      inputs[fmt::format("{} host {}", side.name, i + 1)] = hosts_file_line(side.hosts[i]);
    }
  }
  return inputs;
}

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
Placement stored_placement(Placement& live, const PlacementRecipe& side, Setup& setup) {
  Placement placement = placement_without_secrets(live, setup.recipe.values);
  if (const auto image = side.image ? side.image : image_in_launcher_args(setup.recipe.cluster)) {
    const std::string fingerprint = image_fingerprint(*image);
    setup.frozen[fmt::format("{} image {}", side.name, image->path.filename().string())] =
        fingerprint;
    std::string& software = placement.settings[setting::software];
    software += (software.empty() ? "image of " : "; image of ") + fingerprint;
  }
  live.settings = placement.settings;
  return placement;
}

std::optional<std::string> stand_in_for_hosts(const ClusterRecipe& cluster) {
  if (cluster.launcher == std::vector<std::string>{"local"}) return "loopback";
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
  std::ranges::move(launcher_warnings(recipe.job.spec, plan.candidate),
                    std::back_inserter(warnings));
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

void settle_drill(Setup& setup) {
  const Recipe& recipe = setup.recipe;
  if (recipe.drill && recipe.drill->job_recovers &&
      !std::holds_alternative<std::string>(recipe.job.spec.work)) {
    throw bad_input(recipe.drill->where, "the step replay does not recover by its own means",
                    "remove drill.recovery, or give job.command");
  }
  const std::vector<std::string>& launcher = recipe.cluster.launcher;
  const bool stays_in_lab =
      fleet::inside_lab() && (launcher.empty() || launcher == std::vector<std::string>{"lab"});
  setup.permit = {recipe.drill, setup.placements.baseline, setup.placements.candidate,
                  stays_in_lab};
  setup.permit.check_recipe();
  setup.plan.drill = !setup.permit.why_refused(setup.permit.candidate);
  if (const auto why = setup.permit.why_barred();
      why && (recipe.drill || recipe.policy.max_recovery_s))
    setup.plan.warnings.push_back(drill::skipped_drill_warning(candidate_name, *why));
}

}  // namespace

std::optional<fleet::HostPool> host_pool_of(const Recipe& recipe) {
  return fleet::find_host_pool(recipe.cluster, recipe.cluster.hosts_file);
}

Setup set_up(const Recipe& recipe, const std::optional<fleet::HostPool>& pool) {
  Setup setup;
  setup.recipe = recipe;
  if (fleet::is_kubernetes(recipe.cluster)) setup.pods = launcher_of(recipe).pods;
  setup.plan.stand_in = setup.stand_in = stand_in_for_hosts(recipe.cluster);
  const JobRecipe& job = recipe.job;
  setup.job = {job.spec, job.shape, job.profile};
  setup.options = recipe.stages;
  setup.host_rate = recipe.stages.or_default<net::NetOptions>().expected_rate;
  PilotPlan& plan = setup.plan;
  setup.placements = choose_placements(recipe, pool, plan.warnings);
  setup.frozen = freeze(recipe, setup.placements);
  plan.recipe = to_toml(recipe_without_secrets(recipe.values));
  if (recipe.baseline && setup.placements.baseline)
    plan.baseline = stored_placement(*setup.placements.baseline, *recipe.baseline, setup);
  plan.candidate = stored_placement(setup.placements.candidate, recipe.candidate, setup);
  plan.policy = recipe.policy;
  plan.finds_warmup = recipe.job.spec.finds_warmup;
  plan.tariff = recipe.cost.tariff;
  plan.decision = recipe.decision;
  if (plan.decision && plan.baseline && !plan.decision->instance_type) {
    plan.decision->instance_type = instance_type_in_topology(recipe.cluster, plan.baseline->hosts);
  }
  plan.looks = plan_looks(recipe);
  warn_of_weak_plan(recipe, plan);
  settle_drill(setup);
  return setup;
}

fleet::Launcher launcher_of(const Recipe& recipe) { return fleet::launcher_of(recipe.cluster); }

}  // namespace shakedown::pilot

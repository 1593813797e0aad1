#include "pilot/supervised/request.h"

#include <numeric>

#include "checkpoints/flags.h"
#include "core/text.h"
#include "fleet/cluster_options.h"
#include "formats/nccl/transport.h"
#include "formats/steps/step_log_reader.h"
#include "pilot/rank_order.h"
#include "pilot/setup.h"
#include "stages/preflight/options.h"
#include "supervise/settings.h"
#include "supervise/spare_pool.h"

namespace shakedown::pilot {
namespace {

std::string flag_of_setting(const supervise::Setting& setting) {
  return "--" + replace_all(setting.key, "_", "-");
}

// The candidate runs the job, and the cluster's other hosts are its spares.
void take_recipe_hosts(const Recipe& recipe, supervise::Assignment& assignment,
                       std::vector<std::string>& warnings) {
  const std::optional<fleet::HostPool> pool = fleet::find_host_pool(recipe.cluster.hosts_file);
  const Placements placements = choose_placements(recipe, pool, warnings);
  assignment.placement = placements.candidate;
  for (const Host& host : placements.known) {
    if (!supervise::has_host(placements.candidate.hosts, host.name))
      assignment.spares.push_back(host);
  }
}

void take_recipe(const Arguments& arguments, const Recipe& recipe,
                 supervise::Assignment& assignment, std::vector<std::string>& warnings) {
  assignment.launcher = launcher_of(recipe);
  assignment.job = recipe.job.spec;
  assignment.preflight = recipe.stages.or_default<PreflightOptions>();
  supervise::Options& options = assignment.options = recipe.supervise;
  if (!options.hang_limit) options.hang_limit = recipe.job.spec.stall_limit;
  // The pilot's default is no limit that the user set.
  if (!options.start_limit && recipe.job.spec.start_limit != job::JobSpec{}.start_limit) {
    options.start_limit = recipe.job.spec.start_limit;
  }
  if (!arguments.has("--hosts")) take_recipe_hosts(recipe, assignment, warnings);
  assignment.placement.env = recipe.candidate.env;
  assignment.preflight.env = recipe.candidate.env;
}

void take_supervised_hosts(const Arguments& arguments, supervise::Assignment& assignment) {
  Hosts& hosts = assignment.placement.hosts;
  const bool takes_all = hosts.empty() && !arguments.has("--hosts");
  if (hosts.empty()) hosts = fleet::hosts_from(arguments);
  if (const std::optional<std::string> file = arguments.find("--spares")) {
    assignment.spares = supervise::read_spares_file(*file);
    if (*file != "-") assignment.spares_file = file;
  }
  for (const Host& spare : assignment.spares) {
    if (takes_all) std::erase_if(hosts, [&](const Host& host) { return host.name == spare.name; });
    if (!hosts.empty() && !supervise::has_host(hosts, spare.name)) continue;
    throw bad_input(
        {arguments.find("--spares").value_or("")},
        hosts.empty() ? "every host is a spare" : spare.name + " is one of the job's hosts too",
        "list each host in --hosts or in --spares, and not in both");
  }
}

void take_supervised_job(const Arguments& arguments, job::JobSpec& job) {
  if (!arguments.command.empty()) job.work = shell_line(arguments.command);
  if (arguments.has("--per")) {
    const std::string per = arguments.choice("--per", {"slot", "host", "job"});
    job.per = per == "slot" ? job::Per::slot : per == "host" ? job::Per::host : job::Per::job;
  }
  if (arguments.has("--directory") || !arguments.has("--recipe")) {
    job.directory =
        std::filesystem::absolute(arguments.find("--directory").value_or(".")).lexically_normal();
  }
  if (arguments.has("--step-file")) job.step_file = arguments.find("--step-file");
  if (arguments.has("--no-step-clock")) job.step_clock = false;
  if (arguments.has("--step-pattern")) {
    job.step_pattern = arguments.find("--step-pattern");
    located({"--step-pattern"}, [&] { return formats::StepLogReader("", job.step_pattern); });
  }
  if (arguments.has("--expect-transport")) {
    job.transport.expect = arguments.choice("--expect-transport", formats::expectable_transports());
  }
}

void take_supervised_layout(const Arguments& arguments, const std::optional<Recipe>& recipe,
                            supervise::Assignment& assignment, std::vector<std::string>& warnings) {
  const bool is_typed = arguments.has("--topology") || !recipe;
  const HostSites sites{is_typed ? arguments.all("--topology") : recipe->cluster.topology_files,
                        warnings};
  Hosts all = assignment.placement.hosts;
  all.insert(all.end(), assignment.spares.begin(), assignment.spares.end());
  assignment.topology = sites.topology_of(all);
  topology::PlaceRequest& layout = assignment.layout =
      place_request_for(assignment.placement, recipe ? recipe->job : JobRecipe{});
  // One replica of the model.
  const std::int64_t ranks = layout.tp.value_or(1) * layout.cp.value_or(1) * layout.pp.value_or(1);
  assignment.options.host_multiple =
      static_cast<int>(ranks / std::gcd(ranks, layout.gpus_per_host));
  layout.dp.reset();
}

}  // namespace

std::vector<Option> supervise_options() {
  std::vector<Option> options = fleet::with_cluster_options({
      {"--spares", "FILE", "Hosts that stand by, as a hosts file"},
      {.name = "--out",
       .value = "DIR",
       .help = "For the journal and the job's output; the same one again carries on",
       .required = true},
      {"--per", "WHAT", "Start the command once for each slot (default), host, or job"},
      {"--recipe", "FILE", "Take the job, the hosts and [supervise] from this recipe"},
      {"--directory", "DIR", "Where the job starts on its hosts (default: here)"},
      {"--step-pattern", "REGEX", "How to read steps in a log of no known framework"},
      {.name = "--no-step-clock", .help = "Take a PyTorch job's steps from its log alone"},
      {"--step-file", "FILE", "Read steps from this file on the first host"},
      {.name = "--topology", .value = "FILE", .help = "To find the nearest spare", .many = true},
      {"--expect-transport", "NAME", "What NCCL must use on every host, such as efa"},
      {.name = "--check",
       .value = "NAME=COMMAND",
       .help = "A test of your own for spares, and for hosts after a failure",
       .many = true},
      {.name = "--clear", .value = "HOST", .help = "Lift this host's cordon", .many = true},
      {"--provider", "KIND", "Who cordons and replaces hosts: slurm, ec2, lab or none"},
      {"--detach", "", "Go on in the background, with messages in DIR/supervisor.log"},
  });
  for (const supervise::Setting& setting : supervise::all_settings()) {
    options.push_back({flag_of_setting(setting), setting.value, setting.help});
  }
  return checkpoints::with_checkpoint_options(options);
}

supervise::Assignment assignment_from(const Arguments& arguments,
                                      std::vector<std::string>& warnings) {
  std::optional<Recipe> recipe;
  if (const auto file = arguments.find("--recipe")) {
    recipe = parse_recipe_without_target(*file, read_text(*file));
  }
  if (!recipe && arguments.command.empty()) {
    throw bad_input({}, "no command to run", "give it after --, or give --recipe FILE");
  }
  if (arguments.text("--out").empty()) throw bad_input({"--out"}, "is empty", "name a folder");
  supervise::Assignment assignment{.placement = {.name = "supervised"},
                                   .cleared = arguments.list("--clear"),
                                   .out = std::filesystem::absolute(arguments.text("--out"))};
  if (recipe) take_recipe(arguments, *recipe, assignment, warnings);
  if (!recipe || arguments.has("--launcher") || arguments.has("--launcher-args") ||
      arguments.has("--wrap")) {
    assignment.launcher = fleet::launcher_from(arguments);
  }
  take_supervised_hosts(arguments, assignment);
  take_supervised_job(arguments, assignment.job);
  take_supervised_layout(arguments, recipe, assignment, warnings);
  for (UserCheck& check : preflight::user_checks_from(arguments)) {
    assignment.preflight.user_checks.push_back(std::move(check));
  }
  supervise::Options& options = assignment.options;
  for (const supervise::Setting& setting : supervise::all_settings()) {
    const std::string flag = flag_of_setting(setting);
    if (arguments.has(flag)) located({flag}, [&] { setting.set(options, arguments.text(flag)); });
  }
  options.checkpoints = checkpoints::checkpoint_options_from(arguments, options.checkpoints);
  options.provider.kind = arguments.find("--provider").value_or(options.provider.kind);
  located({"--provider"}, [&] { return supervise::make_provider(options.provider); });
  return assignment;
}

}  // namespace shakedown::pilot

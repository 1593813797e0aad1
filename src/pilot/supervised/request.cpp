#include "pilot/supervised/request.h"

#include <algorithm>
#include <numeric>

#include "core/text.h"
#include "fleet/cluster_options.h"
#include "fleet/kubernetes/cluster.h"
#include "fleet/kubernetes/pods.h"
#include "job/options.h"
#include "pilot/setup.h"
#include "stages/preflight/options.h"
#include "supervise/journal.h"
#include "supervise/providers/provider.h"
#include "supervise/spare_pool.h"
#include "supervise/state.h"
#include "text/text_source.h"

namespace shakedown::pilot {
namespace {

// Which nodes are free changes, and must not change the hosts of a job that is still running.
Hosts nodes_of_running_job(const Arguments& arguments, const fleet::Launcher& launcher) {
  const os::Path out = arguments.text("--out");
  if (!launcher.pods || arguments.has("--hosts") || !supervise::has_journal(out)) return {};
  const supervise::State state = supervise::state_after(supervise::read_journal(out));
  return state.attempts.empty() || state.attempts.back().torn_down ? Hosts{} : state.given_hosts;
}

// The candidate runs the job, and the cluster's other hosts are its spares.
supervise::Assignment recipe_assignment(const Arguments& arguments, const Recipe& recipe,
                                        std::vector<std::string>& warnings) {
  Placements placements{.candidate = {.name = "supervised"}};
  if (fleet::is_kubernetes(recipe.cluster) && !recipe.cluster.hosts_file)
    placements.candidate.hosts =
        nodes_of_running_job(arguments, fleet::launcher_of(recipe.cluster));
  if (!arguments.has("--hosts") && placements.candidate.hosts.empty()) {
    placements = choose_placements(recipe, host_pool_of(recipe), warnings);
  }
  placements.candidate.env = recipe.candidate.env;
  supervise::Assignment assignment = assignment_of(recipe, placements.candidate);
  // A spare's pod would hold GPUs that others share, so a free node is taken only when needed.
  if (assignment.launcher.pods && !recipe.cluster.hosts_file) return assignment;
  for (const Host& host : placements.known) {
    if (!supervise::has_host(placements.candidate.hosts, host.name))
      assignment.spares.push_back(host);
  }
  return assignment;
}

void take_supervised_hosts(const Arguments& arguments, supervise::Assignment& assignment,
                           std::vector<std::string>& warnings) {
  Hosts& hosts = assignment.placement.hosts;
  const bool takes_all = hosts.empty() && !arguments.has("--hosts");
  const std::shared_ptr<kubernetes::Pods>& pods = assignment.launcher.pods;
  if (hosts.empty()) hosts = nodes_of_running_job(arguments, assignment.launcher);
  if (hosts.empty() && pods) {
    const fleet::HostPool pool = pods->cluster().usable_hosts(arguments.find("--hosts"));
    warnings.insert(warnings.end(), pool.warnings.begin(), pool.warnings.end());
    hosts = pool.hosts;
  }
  if (hosts.empty()) hosts = fleet::hosts_from(arguments);
  if (const std::optional<std::string> file = arguments.find("--spares")) {
    assignment.spares = supervise::read_spares_file(*file);
    if (*file != "-") assignment.spares_file = file;
    if (pods && *file != "-" && !assignment.spares.empty())
      assignment.spares = pods->cluster().all_hosts(*file).hosts;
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

SettingList assignment_settings(supervise::Assignment& assignment) {
  SettingList all = job::settings_of(assignment.job);
  std::ranges::move(supervise::all_settings(assignment.options), std::back_inserter(all));
  return all;
}

}  // namespace

supervise::Assignment assignment_of(const Recipe& recipe, const Placement& side) {
  const job::JobSpec& spec = recipe.job.spec;
  supervise::Assignment assignment{.launcher = fleet::launcher_of(recipe.cluster),
                                   .placement = side,
                                   .job = spec,
                                   .preflight = recipe.stages.or_default<PreflightOptions>(),
                                   .options = recipe.supervise};
  assignment.preflight.env = side.env;
  supervise::Options& options = assignment.options;
  if (!options.hang_limit) options.hang_limit = spec.stall_limit;
  // The pilot's default is no limit that the user set.
  if (!options.start_limit && spec.start_limit != job::JobSpec{}.start_limit) {
    options.start_limit = spec.start_limit;
  }
  return assignment;
}

void lay_out(supervise::Assignment& assignment, const JobRecipe& job,
             const std::vector<std::string>& topology_files, std::vector<std::string>& warnings) {
  Hosts all = assignment.placement.hosts;
  all.insert(all.end(), assignment.spares.begin(), assignment.spares.end());
  const std::vector<SitedHost> sites = fleet::sites_of_nodes(assignment.launcher);
  assignment.topology = HostSites(topology_files, warnings, sites).topology_of(all);
  topology::PlaceRequest& layout = assignment.layout = place_request_for(assignment.placement, job);
  // One replica of the model.
  const std::int64_t ranks = layout.tp.value_or(1) * layout.cp.value_or(1) * layout.pp.value_or(1);
  assignment.options.host_multiple =
      static_cast<int>(ranks / std::gcd(ranks, layout.gpus_per_host));
  layout.dp.reset();
}

std::vector<Option> supervise_options() {
  std::vector<Option> options = fleet::with_cluster_options({
      {"--spares", "FILE", "Hosts that stand by, as a hosts file"},
      {.name = "--out",
       .value = "DIR",
       .help = "For the journal and the job's output; the same one again carries on",
       .required = true},
      {"--recipe", "FILE", "Take the job, the hosts and [supervise] from this recipe"},
      {.name = "--topology", .value = "FILE", .help = "To find the nearest spare", .many = true},
      {.name = "--check",
       .value = "NAME=COMMAND",
       .help = "A test of your own for spares, and for hosts after a failure",
       .many = true},
      {.name = "--clear", .value = "HOST", .help = "Lift this host's cordon", .many = true},
      {"--detach", "", "Go on in the background, with messages in DIR/supervisor.log"},
  });
  supervise::Assignment defaults;
  std::ranges::move(flags_of(assignment_settings(defaults)), std::back_inserter(options));
  return options;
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
  supervise::Assignment assignment{.placement = {.name = "supervised"}};
  if (recipe) assignment = recipe_assignment(arguments, *recipe, warnings);
  assignment.cleared = arguments.list("--clear");
  assignment.out = std::filesystem::absolute(arguments.text("--out"));
  if (!recipe || fleet::has_launcher_flags(arguments))
    assignment.launcher = fleet::launcher_from(arguments);
  // A pod has no folder of this machine's, and starts where its image says.
  if (!recipe && !assignment.launcher.pods)
    assignment.job.directory = std::filesystem::absolute(".").lexically_normal();
  take_supervised_hosts(arguments, assignment, warnings);
  if (!arguments.command.empty()) assignment.job.work = shell_line(arguments.command);
  read_flags(assignment_settings(assignment), arguments);
  const bool is_typed = arguments.has("--topology") || !recipe;
  lay_out(assignment, recipe ? recipe->job : JobRecipe{},
          is_typed ? arguments.all("--topology") : recipe->cluster.topology_files, warnings);
  std::ranges::move(preflight::user_checks_from(arguments),
                    std::back_inserter(assignment.preflight.user_checks));
  located({"--provider"}, [&] {
    return supervise::make_provider(assignment.options.provider, assignment.launcher.pods);
  });
  return assignment;
}

}  // namespace shakedown::pilot

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/json.h"
#include "core/text.h"
#include "fleet/cluster_options.h"
#include "fleet/slurm.h"
#include "pilot/commands.h"
#include "pilot/job_launcher.h"

namespace shakedown::pilot {
namespace {

// The largest fair comparison that a pool of hosts allows.
struct Proposal {
  // Empty where no two equal placements are worth comparing.
  Hosts baseline;
  Hosts candidate;
  // Counts by zone choose these very hosts, so the recipe need not name them.
  bool by_zone = false;
  // "16 hosts in one zone against 8 + 8".
  std::string summary;
  std::vector<std::string> warnings;
};

// Hosts of the size that holds most of the accelerators; with zones, where any have one.
Hosts comparable_hosts(const Hosts& pool, std::vector<std::string>& warnings) {
  const bool zoned = !zones_of(pool).empty();
  std::map<int, int> slots_by_size;
  for (const Host& host : pool) {
    if (host.zone || !zoned) slots_by_size[host.slots] += host.slots;
  }
  const int size = std::ranges::max_element(slots_by_size, {}, [](const auto& entry) {
                     return entry.second;
                   })->first;
  Hosts kept;
  Hosts left_out;
  for (const Host& host : pool)
    (host.slots == size && (host.zone || !zoned) ? kept : left_out).push_back(host);
  if (!left_out.empty()) {
    warnings.push_back("left out for having no zone, or another slot count than the rest: " +
                       list_briefly(names_of(left_out)));
  }
  return kept;
}

std::string counts_by_zone(const Hosts& hosts, std::string_view separator) {
  std::vector<std::string> counts;
  for (const std::string& zone : zones_of(hosts))
    counts.push_back(std::to_string(fleet::hosts_in_zone(hosts, zone).size()));
  return join(counts, separator);
}

// As evenly as the zones' sizes allow.
Hosts spread_over_zones(const std::vector<Hosts>& zones, std::size_t count) {
  std::vector<std::size_t> taken(zones.size());
  for (std::size_t i = 0; count > 0; i = (i + 1) % zones.size()) {
    if (taken[i] == zones[i].size()) continue;
    ++taken[i];
    --count;
  }
  Hosts hosts;
  for (std::size_t i = 0; i < zones.size(); ++i) {
    std::copy_n(zones[i].begin(), taken[i], std::back_inserter(hosts));
  }
  return hosts;
}

std::string proposed_hosts_line(const Hosts& hosts, bool by_zone) {
  if (by_zone) return "hosts_per_zone = [" + counts_by_zone(hosts, ", ") + "]";
  return "hosts = " + replace_all(to_text(names_of(hosts)), "\",\"", "\", \"");
}

constexpr std::string_view proposed_recipe_form = R"(# {summary}.
# See what it would start: shakedown pilot THIS_FILE --dry-run
# Run it:                  shakedown pilot THIS_FILE --out DIR

[cluster]
{cluster}{baseline}
[candidate]                 # the placement in question
{candidate}
# env = {{ NCCL_NET = "Socket" }}   # for this side only; reported as a declared difference

[job]
{command}
{per:<28}# start the command once a "slot" (the default), "host" or "job"
# directory = "."           # where it starts on the hosts
# scratch = "/fsx/pilot"    # each run gets a fresh folder here, as {{scratch}}
# warmup = 5                # steps, or a time such as "10min"; by default found from the steps
measure = 100               # then the job is ended
# budget = "10h"            # allows more runs where three cannot decide
{replay}
[settings]                  # what both sides share and the job's log may not show
# precision = "bf16"
# data_snapshot = "corpus-v3"

[policy]
min_throughput_ratio = 0.95
max_p95_ratio = 1.10
# min_tokens_per_s = 400000 # an absolute target; needed where there is no baseline
# max_recovery = "10min"    # for the drill

# [drill]                   # the last stage: end one worker, and time the recovery
# production = false        # and name the host with --confirm-drill
)";

constexpr std::string_view proposed_cluster_form = R"({hosts_file}
{launcher}# or "kubernetes", or a command with {{host}}
{launcher_args}
{wrap}   # run everything on a host inside this
# topology = ["topology.conf"]           # rank hosts by their place in the network
)";

std::string proposed_kubernetes_cluster(const fleet::LauncherOptions& options,
                                        const std::optional<std::string>& hosts_file) {
  std::string text = "launcher = \"kubernetes\"\n";
  const auto add = [&](const char* key, const std::optional<std::string>& value, const char* hint) {
    if (value) text += fmt::format("{} = {}\n", key, to_text(*value));
    if (!value && *hint != '\0') text += fmt::format("# {} = {}\n", key, hint);
  };
  const kubernetes::Options& given = options.kubernetes;
  add("hosts", hosts_file, "");
  add("selector", given.selector, R"("pool=h100"    # the nodes; by default those with GPUs)");
  add("image", given.image, "");
  add("pods", given.pods, "");
  add("pod_template", given.pod_template,
      given.pods ? "" : R"("job.yaml" # your job's manifest, for its volumes and secrets)");
  add("namespace", given.name_space,
      R"("ml"          # by default the template's, else kubectl's)");
  if (!options.launcher_args.empty())
    text += "launcher_args = " + to_text(options.launcher_args) + "\n";
  if (!options.wrap.empty()) text += "wrap = " + to_text(options.wrap) + "\n";
  return text;
}

std::string proposed_cluster(const fleet::LauncherOptions& options,
                             const std::optional<std::string>& hosts_file) {
  if (fleet::is_kubernetes(options)) return proposed_kubernetes_cluster(options, hosts_file);
  const bool in_slurm = !fleet::inside_lab() && fleet::inside_slurm_allocation();
  const auto given_or = [](const char* key, const std::vector<std::string>& words,
                           const std::string& otherwise) {
    return words.empty() ? otherwise : fmt::format("{} = {} ", key, to_text(words));
  };
  return fmt::format(
      fmt::runtime(proposed_cluster_form),
      fmt::arg("hosts_file",
               hosts_file
                   ? "hosts = " + to_text(*hosts_file)
                   : R"(# hosts = "hosts.txt"       # default: the lab, or the Slurm allocation)"),
      fmt::arg("launcher", given_or("launcher", options.launcher,
                                    in_slurm ? R"(launcher = "slurm"          )"
                                             : R"(# launcher = "ssh"          )")),
      fmt::arg("launcher_args",
               given_or("launcher_args", options.launcher_args,
                        in_slurm ? R"(# launcher_args = ["--container-image=/fsx/job.sqsh", )"
                                   R"("--container-mounts=/fsx"])"
                                 : R"(# launcher_args = ["-l", "ubuntu"])")),
      fmt::arg("wrap",
               given_or("wrap", options.wrap, R"(# wrap = "apptainer exec --nv job.sif")")));
}

constexpr std::string_view proposed_replay = R"(
[job.replay]                # a stand-in for your job: remove it once you give a command
compute = "200ms"
collectives = [{ op = "all_reduce", size = "16MiB" }]
tokens_per_step = 65536
)";

Proposal propose_placements(const Hosts& pool) {
  Proposal proposal;
  const Hosts hosts = comparable_hosts(pool, proposal.warnings);
  std::vector<Hosts> zones;
  for (const std::string& zone : zones_of(hosts))
    zones.push_back(fleet::hosts_in_zone(hosts, zone));
  std::ranges::stable_sort(zones, std::greater{}, [](const Hosts& zone) { return zone.size(); });

  if (zones.size() > 1 && zones[0].size() > 1) {
    proposal.baseline = zones[0];
    proposal.candidate = spread_over_zones(zones, zones[0].size());
    proposal.by_zone = hosts.size() == pool.size();
    proposal.summary = fmt::format("{} hosts in one zone against {}", zones[0].size(),
                                   counts_by_zone(proposal.candidate, " + "));
  } else if (zones.size() <= 1 && hosts.size() > 1) {
    const std::ptrdiff_t half = std::ssize(hosts) / 2;
    proposal.baseline.assign(hosts.begin(), hosts.begin() + half);
    proposal.candidate.assign(hosts.begin() + half, hosts.begin() + 2 * half);
    proposal.summary =
        fmt::format("{} against another {}", counted(hosts.size() / 2, "host"), half);
    proposal.warnings.emplace_back(
        zones.empty() ? "no zones are known, so the recipe compares two halves of the hosts; to "
                        "test across zones, use a hosts file with zone=NAME on each line"
                      : "all hosts are in one zone, so the recipe compares two halves of it and "
                        "says nothing about crossing zones");
  } else {
    proposal.candidate = hosts;
    proposal.summary = counted(hosts.size(), "host") + " against an absolute target";
    proposal.warnings.emplace_back(
        "no zone has two hosts for a baseline; set "
        "policy.min_tokens_per_s in the recipe before you run it");
  }
  return proposal;
}

// A commented recipe. Without a command, its job is the step replay.
std::string proposed_recipe(const Proposal& proposal, const std::string& cluster,
                            const std::optional<std::string>& command) {
  const std::string baseline =
      proposal.baseline.empty()
          ? ""
          : "\n[baseline]                  # the placement that you trust\n" +
                proposed_hosts_line(proposal.baseline, proposal.by_zone) + "\n";
  const std::optional<JobLauncher> launcher = launcher_in(command.value_or(""));
  return fmt::format(
      fmt::runtime(proposed_recipe_form), fmt::arg("summary", "A pilot of " + proposal.summary),
      fmt::arg("cluster", cluster), fmt::arg("baseline", baseline),
      fmt::arg("candidate", proposed_hosts_line(proposal.candidate, proposal.by_zone)),
      fmt::arg("command", command ? "command = " + to_text(*command)
                                  : R"(# command = "python3 train.py --save {scratch}")"),
      fmt::arg("per", launcher ? "per = " + to_text(launcher->per) : R"(# per = "host")"),
      fmt::arg("replay", command ? "" : proposed_replay));
}

struct ProposedRecipe {
  // Where it was written, unless it was only printed.
  std::optional<std::string> recipe;
  std::vector<std::string> baseline;
  std::vector<std::string> candidate;
  std::string text;
};
SHAKEDOWN_FIELDS(ProposedRecipe, recipe, baseline, candidate, text)

// Relative where the file is beside or below the recipe, so that the two can move together.
std::string path_for_recipe(const std::string& flag, const os::Path& file, const os::Path& recipe) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(file, ignored)) {
    throw bad_input({flag}, in_quotes(file.string()) + " is not a file that a recipe can name",
                    "save it in a file, and give its path");
  }
  const os::Path absolute = std::filesystem::absolute(file).lexically_normal();
  const os::Path relative = absolute.lexically_relative(
      std::filesystem::absolute(recipe).lexically_normal().parent_path());
  return (relative.string().starts_with("..") ? absolute : relative).string();
}

Answer<ProposedRecipe> answer_init(const Arguments& arguments) {
  const std::string out = arguments.text("--out");
  std::error_code ignored;
  if (out != "-" && std::filesystem::exists(std::filesystem::symlink_status(out, ignored))) {
    throw bad_input({out}, "this already exists", "move it away, or name another file with --out");
  }
  const std::optional<std::string> hosts_file = arguments.find("--hosts");
  std::optional<std::string> hosts_path;
  if (hosts_file) hosts_path = path_for_recipe("--hosts", *hosts_file, out);
  fleet::LauncherOptions options = fleet::launcher_options_from(arguments);
  // A launcher that the pilot would refuse is refused now.
  if (fleet::has_launcher_flags(arguments)) fleet::launcher_of(options);
  const std::optional<fleet::HostPool> pool = fleet::find_host_pool(options, hosts_file);
  if (!pool) {
    throw bad_input({}, "no hosts are known",
                    "give --hosts FILE, or --launcher kubernetes with --image, or run inside a "
                    "Slurm allocation or `shakedown lab`");
  }
  if (std::optional<std::string>& manifest = options.kubernetes.pod_template)
    manifest = path_for_recipe("--pod-template", *manifest, out);
  Proposal proposal = propose_placements(pool->hosts);
  proposal.warnings.insert(proposal.warnings.begin(), pool->warnings.begin(), pool->warnings.end());
  const std::string recipe =
      proposed_recipe(proposal, proposed_cluster(options, hosts_path), arguments.find("--command"));
  ProposedRecipe record{std::nullopt, names_of(proposal.baseline), names_of(proposal.candidate),
                        recipe};
  if (out == "-") return {record, {Preformatted{recipe}}, proposal.warnings};
  os::write_file_atomically(out, recipe);
  record.recipe = std::filesystem::absolute(out).lexically_normal().string();
  const Lines said{
      {fmt::format("Wrote {}: {}, from {}.", out, proposal.summary, pool->source),
       fmt::format("Check its [job], then: shakedown pilot {} --dry-run", shell_quote(out))}};
  return {record, {said}, proposal.warnings};
}

}  // namespace

Command init_command() {
  return {.name = "init",
          .summary = "Write a commented recipe for the largest fair pilot on your hosts",
          .example = "init --hosts hosts.txt",
          .options = fleet::with_cluster_options(
              {{.name = "--command",
                .value = "TEXT",
                .help = "The training command (default: the built-in step replay)"},
               {.name = "--out",
                .value = "FILE",
                .help = "The recipe to write, or - to print it",
                .fallback = "pilot.toml"}}),
          .answer = answer_init};
}

}  // namespace shakedown::pilot

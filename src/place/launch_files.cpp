#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <set>

#include "core/host_line.h"
#include "core/json.h"
#include "core/text.h"
#include "os/files.h"
#include "place/parts.h"
#include "topology/sizes.h"

namespace shakedown::place {
namespace {

using topology::Dimension, topology::Plan;
using OrderedHosts = std::vector<SitedHost>;

// A rank's index in tp, cp, ep, dp and pp.
std::array<std::int64_t, 5> indices_of(const Plan& plan, std::int64_t rank) {
  const auto along = [&](Dimension dimension) { return rank / stride_of(plan, dimension); };
  return {along(Dimension::tensor) % plan.tp, along(Dimension::context) % plan.cp,
          rank / expert_stride_of(plan) % plan.ep, along(Dimension::data) % plan.dp,
          along(Dimension::pipeline) % plan.pp};
}

// The files that have a line for each host, or for each rank.
struct Listings {
  std::string hosts, node_ranks, host_of_each_rank, rankfile;
  std::string csv = "rank,host,node_rank,local_rank,tp,cp,ep,dp,pp,zone\n";
  std::vector<std::string> json_rows;
};

Listings listings_of(const OrderedHosts& order, const Plan& plan) {
  Listings files;
  const auto slots = static_cast<int>(plan.gpus_per_host);
  std::int64_t rank = 0;
  for (std::size_t position = 0; position < order.size(); ++position) {
    const SitedHost& host = order[position];
    files.hosts += hosts_file_line({host.name, slots, host.zone, host.address}) + '\n';
    // Every name of a host follows its rank, as it may know itself by any of them.
    files.node_ranks += fmt::format("{} {}", position, host.name);
    for (const std::string& alias : host.aliases) {
      if (shell_quote(alias) == alias) files.node_ranks += ' ' + alias;
    }
    files.node_ranks += '\n';
    const std::string json_host = to_text(host.name);
    const std::string json_zone = to_text(Json(host.zone));
    for (int local = 0; local < slots; ++local, ++rank) {
      files.host_of_each_rank += host.name + '\n';
      // A rankfile must bind each rank, and the hosts' cores are unknown. Every host has a socket
      // 0, and the launch line turns the binding off.
      files.rankfile += fmt::format("rank {}={} slot=0:*\n", rank, host.name);
      const auto [tp, cp, ep, dp, pp] = indices_of(plan, rank);
      // The readers let only plain names and zones through.
      files.csv += fmt::format("{},{},{},{},{},{},{},{},{},{}\n", rank, host.name, position, local,
                               tp, cp, ep, dp, pp, host.zone.value_or(""));
      files.json_rows.push_back(
          fmt::format(R"(  {{"rank": {}, "host": {}, "node_rank": {}, "local_rank": {}, "tp": {}, )"
                      R"("cp": {}, "ep": {}, "dp": {}, "pp": {}, "zone": {}}})",
                      rank, json_host, position, local, tp, cp, ep, dp, pp, json_zone));
    }
  }
  return files;
}

std::string mpirun_start(const OrderedHosts& order, std::int64_t ranks) {
  const bool has_domains = std::ranges::any_of(order, [](const SitedHost& host) {
    return contains(host.name, ".") &&
           host.name.find_first_not_of("0123456789.") != std::string::npos;
  });
  // Open MPI cuts names at their first dot unless told not to.
  return fmt::format("mpirun -np {}{}", ranks,
                     has_domains ? " --mca orte_keep_fqdn_hostnames 1" : "");
}

// Only static rendezvous honours the node rank. Underscores suit old and new versions alike.
std::string torchrun_line(const OrderedHosts& order, const Plan& plan, const std::string& file) {
  const std::string own_rank =
      R"sh(awk -v me=" $(hostname) $(hostname -s) $(hostname -I) " )sh"
      R"sh('{for (i = 2; i <= NF; i++) if (index(me, " " $i " ")) {print $1; exit}}' )sh" +
      shell_quote(file);
  const SitedHost& first = order.front();
  return fmt::format(
      "torchrun --nnodes={} --nproc_per_node={} --rdzv_backend=static --master_addr={} "
      "--master_port=29500 --node_rank=\"$({})\" COMMAND",
      order.size(), plan.gpus_per_host, shell_quote(first.address.value_or(first.name)), own_rank);
}

using SwitchPath = std::vector<std::string>;

constexpr const char* unplaced_switch = "no-topology";

// Slurm needs each name to be plain, short and unique in the whole file.
class SlurmNames {
 public:
  std::string take(const std::string& wanted) {
    constexpr std::size_t longest = 56;
    std::string plain = wanted.substr(0, longest);
    std::ranges::replace_if(
        plain, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
    std::string name = plain;
    while (!taken_.insert(name).second) name = fmt::format("{}_{}", plain, ++repeats_[plain] + 1);
    return name;
  }

 private:
  std::set<std::string> taken_ = {unplaced_switch};
  std::map<std::string, int> repeats_;
};

SwitchPath switch_path_of(const SitedHost& host, bool with_zone) {
  SwitchPath path = host.path;
  if (with_zone && host.zone) path.insert(path.begin(), *host.zone);
  return path;
}

std::string slurm_node_list(std::vector<std::string> hosts) {
  std::ranges::sort(hosts, natural_less);
  return join(hosts, ",");
}

struct WrittenSwitch {
  std::string name;
  std::vector<std::string> hosts;
  std::vector<std::string> switches;
};

// Slurm's topology.conf has all the hosts, spares too.
std::string slurm_tree_conf(const Topology& network, bool with_zone) {
  // Sorted by path, so a switch comes before those below it. The empty path is the root.
  std::map<SwitchPath, WrittenSwitch> tree;
  for (const SitedHost& host : network.hosts) {
    SwitchPath path = switch_path_of(host, with_zone);
    tree[path].hosts.push_back(host.name);
    while (!path.empty()) {
      path.pop_back();
      if (!tree.try_emplace(path).second) break;
    }
  }
  SlurmNames names;
  for (auto& [path, node] : tree) {
    if (path.empty()) continue;
    node.name = names.take(path.back());
    tree.at({path.begin(), path.end() - 1}).switches.push_back(node.name);
  }
  std::string text;
  for (auto& [path, node] : tree) {
    // A switch holds either hosts or switches.
    if (!node.hosts.empty()) {
      std::string leaf = path.empty() ? unplaced_switch : node.name;
      if (!path.empty() && !node.switches.empty()) leaf = names.take(node.name + "-hosts");
      text += fmt::format("SwitchName={} Nodes={}\n", leaf, slurm_node_list(node.hosts));
      if (!node.switches.empty()) node.switches.push_back(leaf);
    }
    // A job spans only switches with a common root, so several tops get one.
    if (node.switches.size() < (path.empty() ? 2U : 1U)) continue;
    text += fmt::format("SwitchName={} Switches={}\n",
                        path.empty() ? names.take("root") : node.name, join(node.switches, ","));
  }
  return text;
}

std::string slurm_block_conf(const Topology& network, bool with_zone) {
  // Blocks in the order of the tree, since Slurm joins neighbouring ones first.
  std::map<SwitchPath, std::vector<std::string>> blocks;
  std::map<std::string, SwitchPath> place_of_domain;
  std::vector<std::string> unplaced;
  for (const SitedHost& host : network.hosts) {
    SwitchPath path = switch_path_of(host, with_zone);
    if (host.fast_domain) {
      path.push_back(*host.fast_domain);
      path = place_of_domain.try_emplace(*host.fast_domain, path).first->second;
    }
    (path.empty() ? unplaced : blocks[path]).push_back(host.name);
  }
  std::string text;
  if (!unplaced.empty()) {
    text += "# In no block, as their place is unknown: " + slurm_node_list(unplaced) + "\n";
  }
  SlurmNames names;
  std::size_t smallest = network.hosts.size();
  for (const auto& [path, hosts] : blocks) {
    text += fmt::format("BlockName={} Nodes={}\n", names.take(path.back()), slurm_node_list(hosts));
    smallest = std::min(smallest, hosts.size());
  }
  // No block may be smaller than the base size.
  if (!blocks.empty()) text += fmt::format("BlockSizes={}\n", smallest);
  return text;
}

struct LaunchFile {
  std::string kind;
  os::Path path;
  std::string content;
  // A shell line that ends in COMMAND, or a setting. None for a file that no launcher reads.
  std::optional<std::string> launch_line;
};

std::vector<LaunchFile> launch_files(const Topology& network, const topology::PlaceResult& result,
                                     const os::Path& folder) {
  std::map<std::string_view, const SitedHost*> by_name;
  for (const SitedHost& host : network.hosts) by_name.emplace(host.name, &host);
  OrderedHosts order;
  for (const std::string& name : result.order) order.push_back(*by_name.at(name));
  const Plan& plan = result.plan;
  const Listings files = listings_of(order, plan);
  const bool zoned = topology::host_tree_of(network).zoned;
  const std::int64_t ranks = plan.hosts * plan.gpus_per_host;
  const std::string mpirun = mpirun_start(order, ranks);
  const std::string hostfile = folder / "mpi-hostfile";
  const std::string rankfile = folder / "mpi-rankfile";
  const std::string slurm_hostfile = folder / "slurm-hostfile";
  const std::string node_ranks = folder / "torchrun-node-ranks";
  return {
      {"hosts", folder / "order.txt", files.hosts},
      {"mpi_hostfile", hostfile, files.host_of_each_rank,
       fmt::format("{} --hostfile {} --map-by seq --bind-to none COMMAND", mpirun,
                   shell_quote(hostfile))},
      {"mpi_rankfile", rankfile, files.rankfile,
       fmt::format("{} --rankfile {} --mca rtc '^hwloc' COMMAND", mpirun, shell_quote(rankfile))},
      {"slurm_hostfile", slurm_hostfile, files.host_of_each_rank,
       fmt::format("SLURM_HOSTFILE={} srun --ntasks={} --distribution=arbitrary COMMAND",
                   shell_quote(slurm_hostfile), ranks)},
      {"torchrun_node_ranks", node_ranks, files.node_ranks, torchrun_line(order, plan, node_ranks)},
      {"slurm_tree", folder / "topology-tree.conf", slurm_tree_conf(network, zoned),
       "TopologyPlugin=topology/tree"},
      {"slurm_block", folder / "topology-block.conf", slurm_block_conf(network, zoned),
       "TopologyPlugin=topology/block"},
      {"ranks_json", folder / "ranks.json",
       "{\"ranks\": [\n" + join(files.json_rows, ",\n") + "\n]}\n"},
      {"ranks_csv", folder / "ranks.csv", files.csv}};
}

}  // namespace

Lines write_launch_files(const Arguments& arguments, const Topology& tree,
                         const topology::PlaceResult& result, WrittenFiles& written) {
  if (arguments.text("--out").empty()) throw bad_input({"--out"}, "it is empty", "name a folder");
  if (!result.breaches.empty()) return {{"No files were written."}};
  // The launch lines then work from any directory.
  const os::Path folder = std::filesystem::absolute(arguments.text("--out")).lexically_normal();
  const std::vector<LaunchFile> files = launch_files(tree, result, folder);
  for (const std::string& input : arguments.all("TOPOLOGY")) {
    for (const LaunchFile& file : files) {
      if (std::error_code missing; !std::filesystem::equivalent(input, file.path, missing))
        continue;
      throw bad_input({"--out"}, "this would overwrite the input " + input,
                      "choose another folder");
    }
  }
  Lines lines{{"Written to " + folder.string() + ", each with the line that uses it:"}};
  for (const LaunchFile& file : files) {
    os::write_file_atomically(file.path, file.content);
    written[file.kind] = {file.path, file.launch_line};
    lines.items.push_back("  " + file.path.filename().string());
    if (file.launch_line) lines.items.push_back("    " + *file.launch_line);
  }
  return lines;
}

}  // namespace shakedown::place

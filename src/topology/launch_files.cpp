#include "topology/launch_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "core/host_line.h"
#include "core/json.h"
#include "core/text.h"

namespace shakedown::topology {
namespace {

// Experts divide the ranks of the context and data dimensions anew, so they have a grid of
// their own, as in Megatron.
std::int64_t size_in_grid(const Plan& plan, Dimension dimension, bool of_experts) {
  if (dimension == Dimension::tensor) return plan.tp;
  if (dimension == Dimension::pipeline) return plan.pp;
  if (dimension == Dimension::context) return of_experts ? 1 : plan.cp;
  if (dimension == Dimension::expert) return of_experts ? plan.ep : 1;
  return of_experts ? plan.dp * plan.cp / plan.ep : plan.dp;
}

std::int64_t index_along(const Plan& plan, Dimension wanted, std::int64_t rank) {
  for (const Dimension dimension : plan.dimensions) {
    const std::int64_t size = size_in_grid(plan, dimension, wanted == Dimension::expert);
    if (dimension == wanted) return rank % size;
    rank /= size;
  }
  return 0;
}

// `row_form` takes rank, host, node rank, local rank, tp, cp, ep, dp, pp and zone.
template <typename Quote>
std::vector<std::string> rank_rows(const std::vector<SitedHost>& order, const Plan& plan,
                                   std::string_view row_form, const Quote& quote) {
  std::vector<std::string> rows;
  std::int64_t rank = 0;
  const auto index = [&](Dimension dimension) { return index_along(plan, dimension, rank); };
  for (std::size_t position = 0; position < order.size(); ++position) {
    const std::string host = quote(order[position].name);
    const std::string zone = quote(order[position].zone);
    for (std::int64_t local = 0; local < plan.gpus_per_host; ++local, ++rank) {
      rows.push_back(fmt::format(fmt::runtime(row_form), rank, host, position, local,
                                 index(Dimension::tensor), index(Dimension::context),
                                 index(Dimension::expert), index(Dimension::data),
                                 index(Dimension::pipeline), zone));
    }
  }
  return rows;
}

// A row for each rank, with its host and its index in each dimension.
std::string rank_map_json(const std::vector<SitedHost>& order, const Plan& plan) {
  const auto quote = [](const std::optional<std::string>& text) { return to_text(Json(text)); };
  const std::vector<std::string> rows =
      rank_rows(order, plan,
                R"(  {{"rank": {}, "host": {}, "node_rank": {}, "local_rank": {}, "tp": {}, )"
                R"("cp": {}, "ep": {}, "dp": {}, "pp": {}, "zone": {}}})",
                quote);
  return "{\"ranks\": [\n" + join(rows, ",\n") + "\n]}\n";
}

std::string rank_map_csv(const std::vector<SitedHost>& order, const Plan& plan) {
  // The readers let only plain names and zones through.
  const auto plain = [](const std::optional<std::string>& text) { return text.value_or(""); };
  return "rank,host,node_rank,local_rank,tp,cp,ep,dp,pp,zone\n" +
         join(rank_rows(order, plan, "{},{},{},{},{},{},{},{},{},{}\n", plain), "");
}

using OrderedHosts = std::vector<SitedHost>;

// What shakedown itself reads as a hosts file.
std::string order_as_hosts_file(const OrderedHosts& order, const Plan& plan) {
  std::string text;
  for (const SitedHost& host : order) {
    const auto slots = static_cast<int>(plan.gpus_per_host);
    text += hosts_file_line({host.name, slots, host.zone, host.address}) + '\n';
  }
  return text;
}

std::string host_of_each_rank(const OrderedHosts& order, const Plan& plan) {
  std::string text;
  for (const SitedHost& host : order) {
    for (std::int64_t local = 0; local < plan.gpus_per_host; ++local) text += host.name + '\n';
  }
  return text;
}

// A rankfile must bind each rank, and the hosts' cores are unknown. Every host has a socket 0, and
// the launch line turns the binding off.
std::string open_mpi_rankfile(const OrderedHosts& order, const Plan& plan) {
  std::string text;
  std::int64_t rank = 0;
  for (const SitedHost& host : order) {
    for (std::int64_t local = 0; local < plan.gpus_per_host; ++local) {
      text += fmt::format("rank {}={} slot=0:*\n", rank++, host.name);
    }
  }
  return text;
}

// Every name of a host follows its rank, as it may know itself by any of them.
std::string torchrun_node_ranks(const OrderedHosts& order) {
  std::string text;
  for (std::size_t position = 0; position < order.size(); ++position) {
    text += fmt::format("{} {}", position, order[position].name);
    for (const std::string& alias : order[position].aliases) {
      if (shell_quote(alias) == alias) text += ' ' + alias;
    }
    text += '\n';
  }
  return text;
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

}  // namespace

std::vector<LaunchFile> launch_files(const Topology& topology, const PlaceResult& result,
                                     const std::string& folder) {
  const OrderedHosts order = hosts_named(topology, result.order);
  const Plan& plan = result.plan;
  const std::int64_t ranks = plan.hosts * plan.gpus_per_host;
  const auto path = [&](const char* name) {
    return (std::filesystem::path(folder) / name).string();
  };
  const std::string mpirun = mpirun_start(order, ranks);
  const std::string hostfile = path("mpi-hostfile");
  const std::string rankfile = path("mpi-rankfile");
  const std::string slurm_hostfile = path("slurm-hostfile");
  const std::string node_ranks = path("torchrun-node-ranks");
  return {
      {"hosts", path("order.txt"), order_as_hosts_file(order, plan), ""},
      {"mpi_hostfile", hostfile, host_of_each_rank(order, plan),
       fmt::format("{} --hostfile {} --map-by seq --bind-to none COMMAND", mpirun,
                   shell_quote(hostfile))},
      {"mpi_rankfile", rankfile, open_mpi_rankfile(order, plan),
       fmt::format("{} --rankfile {} --mca rtc '^hwloc' COMMAND", mpirun, shell_quote(rankfile))},
      {"slurm_hostfile", slurm_hostfile, host_of_each_rank(order, plan),
       fmt::format("SLURM_HOSTFILE={} srun --ntasks={} --distribution=arbitrary COMMAND",
                   shell_quote(slurm_hostfile), ranks)},
      {"torchrun_node_ranks", node_ranks, torchrun_node_ranks(order),
       torchrun_line(order, plan, node_ranks)},
      {"slurm_tree", path("topology-tree.conf"), slurm_tree_conf(topology),
       "TopologyPlugin=topology/tree"},
      {"slurm_block", path("topology-block.conf"), slurm_block_conf(topology),
       "TopologyPlugin=topology/block"},
      {"ranks_json", path("ranks.json"), rank_map_json(order, plan), ""},
      {"ranks_csv", path("ranks.csv"), rank_map_csv(order, plan), ""}};
}

}  // namespace shakedown::topology

#include "fleet/mpi_commands.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include "collective/worker_protocol.h"
#include "core/text.h"
#include "os/files.h"

namespace shakedown::fleet {
namespace {

// With real names, mpirun would take any that resolves to its own machine for itself, merge those
// that share an address, and move its own to the front.
const std::string node_alias_prefix = "shakedownnode";
const std::string daemon_marker = "shakedown-start-daemon";
const std::string worker_path_variable = "SHAKEDOWN_MPI_WORKER";

// Open MPI's daemons take a network, not an address, and match a /32 wrongly.
std::optional<std::string> control_network_of(const Host& host) {
  in_addr parsed{};
  if (!host.address || ::inet_pton(AF_INET, host.address->c_str(), &parsed) != 1) return {};
  return host.address->starts_with("127.") ? "127.0.0.0/8" : *host.address + "/31";
}

}  // namespace

MpiCommands::MpiCommands(Placement placement, std::vector<agent::HostFacts> facts)
    : placement_(std::move(placement)), facts_(std::move(facts)) {
  for (std::size_t node = 0; node < facts_.size(); ++node) {
    // A host that does not tell has a kernel of its own.
    if (facts_[node].boot_id.empty()) facts_[node].boot_id = placement_.hosts[node].name;
    ranks_on_kernel_[facts_[node].boot_id] += placement_.hosts[node].slots;
  }
}

os::ProcessSpec MpiCommands::mpirun(const std::vector<std::string>& worker_arguments,
                                    const std::string& session_folder) const {
  std::vector<std::string> nodes(facts_.size());
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    nodes[node] = fmt::format("{}{}:{}", node_alias_prefix, node, placement_.hosts[node].slots);
  }
  std::vector<std::string> words = shell_words(fmt::format(
      "mpirun --host {} -np {} --map-by slot --bind-to none --stdin none --leave-session-attached",
      join(nodes, ","), total_slots(placement_.hosts)));
  if (facts_[0].is_root) words.emplace_back("--allow-run-as-root");
  // The launcher that is left is "rsh" in Open MPI 4 and "ssh" in 5, which takes both spellings of
  // its parameters.
  const Environment parameters = {
      {"plm", "^slurm,tm,lsf,alps,pals,isolated"},
      {"plm_rsh_agent", "echo " + daemon_marker},
      {"plm_rsh_no_tree_spawn", "1"},
      // By default mpirun refuses to stay attached to more than 128 daemons.
      {"plm_rsh_num_concurrent", std::to_string(nodes.size() + 1)},
      {"plm_rsh_pass_environ_mca_params", "0"},
      // A batch system's allocation knows nothing of the aliases.
      {"ras", "^slurm,gridengine,tm,lsf"},
      {"if_base_do_not_resolve", "1"},
      {"odls_base_sigkill_timeout", "0"}};
  for (const auto& [name, value] : parameters) words.insert(words.end(), {"--mca", name, value});
  // Each host has its own path to the worker.
  words.insert(words.end(),
               {"/bin/sh", "-c", fmt::format(R"(exec "${}" "$@")", worker_path_variable), "rank"});
  words.insert(words.end(), worker_arguments.begin(), worker_arguments.end());
  return on_node(0, "exec " + shell_line(words), {}, session_folder);
}

os::ProcessSpec MpiCommands::daemon(const DaemonRequest& request,
                                    const std::string& session_folder) const {
  const Host& host = placement_.hosts.at(request.node);
  const agent::HostFacts& facts = facts_.at(request.node);
  const int machine_ranks = ranks_on_kernel_.at(facts.boot_id);
  Environment env = {{worker_path_variable, facts.mpi_worker.value()},
                     {collective::host_variable, host.name},
                     {collective::machine_ranks_variable, std::to_string(machine_ranks)},
                     {"OMPI_MCA_btl_vader_backing_directory", session_folder}};
  // In Open MPI 5 a dead rank's peers abort, and would be blamed if mpirun heard of them first.
  env["OMPI_MCA_opal_abort_delay"] = "3";
  if (host.address) env[collective::address_variable] = *host.address;
  // Emulated hosts also need a CPU for the link between them.
  const bool is_emulated = facts_.size() > 1 && ranks_on_kernel_.size() == 1;
  const int cpus_needed = machine_ranks + (is_emulated ? 1 : 0);
  if (facts.cpus > 0 && cpus_needed > facts.cpus) env[collective::nap_variable] = "1";
  // Hosts on one kernel are emulated. UCX and libfabric would see that and go around their
  // network; vader serves only the ranks of one node.
  if (is_emulated) {
    env["OMPI_MCA_pml"] = "ob1";
    env["OMPI_MCA_btl"] = "self,vader,tcp";
  }
  return on_node(request.node, request.shell_line, std::move(env), session_folder);
}

os::ProcessSpec MpiCommands::on_node(std::size_t node, const std::string& shell_line,
                                     Environment env, const std::string& session_folder) const {
  // The default store keeps its data in files of several megabytes.
  env["PMIX_MCA_gds"] = "hash";
  // Keeps PRTE, the runtime of Open MPI 5, from looking up the node aliases.
  env["PRTE_MCA_prte_do_not_resolve"] = "1";
  // PRTE gets no if_include: it would hand the first host's network to all.
  if (const auto network = control_network_of(placement_.hosts[node])) {
    env["OMPI_MCA_oob_tcp_if_include"] = *network;
  }
  for (const auto& [name, value] : placement_.env) env[name] = value;
  env["TMPDIR"] = session_folder;
  // Last on PATH, so that it counts only where the placement's own PATH has no MPI.
  const std::string programs = os::Path(facts_[node].mpirun.value()).parent_path();
  return {.argv = {"/bin/sh", "-c",
                   fmt::format("PATH=$PATH:{}; {}", shell_quote(programs), shell_line)},
          .env = std::move(env)};
}

std::optional<DaemonRequest> parse_daemon_request(std::string_view line) {
  static const RE2 pattern{daemon_marker + " " + node_alias_prefix + R"((\d+) (.*))"};
  DaemonRequest request;
  if (!RE2::FullMatch(line, pattern, &request.node, &request.shell_line)) return std::nullopt;
  return request;
}

std::optional<std::size_t> rank_blamed_in(std::string_view line) {
  static const RE2 pattern{R"((?:process rank |Process name: \[\[\d+,\d+\],)(\d+))"};
  std::size_t rank = 0;
  return RE2::PartialMatch(line, pattern, &rank) ? std::optional(rank) : std::nullopt;
}

std::string with_host_names(std::string_view line, const Hosts& hosts) {
  std::string text{line};
  if (!contains(line, node_alias_prefix)) return text;
  // Backwards, so that node 1 is not found in node 12.
  for (std::size_t node = hosts.size(); node-- > 0;) {
    text = replace_all(text, node_alias_prefix + std::to_string(node), hosts[node].name);
  }
  return text;
}

}  // namespace shakedown::fleet

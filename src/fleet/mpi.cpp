// mpirun runs on the first host, but starts nothing itself: in place of ssh it is given `echo`, so
// it prints each host's daemon command, and that host's agent runs it. Hosts thus need no way to
// log in to each other, and every process is some agent's child.

#include "fleet/mpi.h"

#include <fmt/format.h>

#include "collective/worker_protocol.h"
#include "core/text.h"
#include "fleet/host_folders.h"
#include "fleet/mpi_check.h"
#include "fleet/mpi_commands.h"

namespace shakedown::fleet {
namespace {

constexpr Seconds session_folder_limit{15};

// A folder on each host for Open MPI's session files and shared memory.
struct SessionFolders : HostFolders {
  SessionFolders(Fleet& fleet, const Hosts& hosts) : HostFolders(fleet, session_folder_limit) {
    const std::string prefix = fresh_folder_name("session");
    std::vector<Request> requests(hosts.size());
    for (std::size_t node = 0; node < hosts.size(); ++node) {
      requests[node].first = hosts[node].name;
      // Numbered, since hosts may share a file system.
      requests[node].second = {
          {"parent", ""}, {"in_memory", true}, {"name", fmt::format("{}-{}", prefix, node)}};
    }
    make(requests);
  }
};

std::vector<agent::HostFacts> facts_of_hosts(const Fleet& fleet, const Hosts& hosts) {
  std::vector<agent::HostFacts> facts;
  facts.reserve(hosts.size());
  for (const Host& host : hosts) facts.push_back(fleet.facts(host.name));
  return facts;
}

class MpiGang final : public Gang {
 public:
  MpiGang(Fleet& fleet, const Placement& placement, std::vector<agent::HostFacts> facts,
          const std::vector<std::string>& arguments)
      : Gang(fleet),
        hosts_(placement.hosts),
        ranks_(rank_map_of(hosts_)),
        commands_({.hosts = fleet.addressed(hosts_), .env = placement.env}, std::move(facts)),
        folders_(fleet, hosts_),
        mpirun_(start(hosts_.at(0).name, commands_.mpirun(arguments, folders_.path(0)), "mpirun")) {
  }

  // The processes go before their folders.
  ~MpiGang() override {
    if (!finished()) stop(Seconds{0.2});
  }

 private:
  bool passes_on(Event& event) override {
    if (starts_daemon(event)) return false;
    put_in_terms_of_hosts(event);
    return true;
  }

  bool starts_daemon(const Event& event) {
    const auto* line = std::get_if<OutputLine>(&event.what);
    if (line == nullptr || line->process != mpirun_) return false;
    const std::optional<DaemonRequest> request = parse_daemon_request(line->text);
    if (!request) return false;
    const std::size_t node = request->node;
    daemons_[node] = start(hosts_.at(node).name, commands_.daemon(*request, folders_.path(node)),
                           "the MPI worker");
    return true;
  }

  // When a rank fails it is mpirun that ends badly, but the host to name is the rank's.
  void put_in_terms_of_hosts(Event& event) {
    if (auto* line = std::get_if<OutputLine>(&event.what)) {
      line->text = with_host_names(line->text, hosts_);
      const std::optional<std::size_t> rank = rank_blamed_in(line->text);
      if (rank && *rank < ranks_.size() && !failed_rank_) failed_rank_ = ranks_[*rank];
      if (line->text.starts_with(collective::worker_error_prefix)) credit_to_speaker(event, *line);
    }
    auto* end = std::get_if<ProcessEnd>(&event.what);
    if (end == nullptr || end->process != mpirun_ || !failed_rank_) return;
    event.host = failed_rank_->host;
    end->process = daemons_.at(static_cast<std::size_t>(failed_rank_->node_rank));
    if (end->status.code > 128) end->status.signal = end->status.code - 128;
  }

  void credit_to_speaker(Event& event, OutputLine& line) const {
    for (const auto& [node, daemon] : daemons_) {
      if (!line.text.starts_with(collective::worker_error_prefix + hosts_[node].name + ": "))
        continue;
      event.host = hosts_[node].name;
      line.process = daemon;
    }
  }

  Hosts hosts_;
  RankMap ranks_;
  MpiCommands commands_;
  SessionFolders folders_;
  ProcessId mpirun_;
  std::map<std::size_t, ProcessId> daemons_;
  std::optional<Rank> failed_rank_;
};

std::optional<std::string> why_no_mpirun(const Fleet& fleet, const Hosts& hosts) {
  std::vector<std::string> without = names_of(hosts);
  std::erase_if(without, [&](const auto& host) { return fleet.facts(host).mpirun.has_value(); });
  if (without.empty()) return std::nullopt;
  return "Open MPI's mpirun is not on the PATH of " + list_briefly(without);
}

}  // namespace

std::optional<std::string> why_no_mpi(const Fleet& fleet, const Hosts& hosts) {
  if (auto why = why_no_mpirun(fleet, hosts)) return why;
  std::vector<std::string> without_worker;
  for (const Host& host : hosts) {
    if (!fleet.facts(host.name).mpi_worker) without_worker.push_back(host.name);
  }
  if (!without_worker.empty()) {
    return "shakedown-mpi is neither beside shakedown nor on the PATH of " +
           list_briefly(without_worker);
  }
  return std::nullopt;
}

std::unique_ptr<Gang> start_mpi_worker(Fleet& fleet, const Placement& placement,
                                       const std::vector<std::string>& arguments) {
  if (const std::optional<std::string> why = why_no_mpi(fleet, placement.hosts)) {
    throw could_not_run(
        *why,
        "install Open MPI on every host (Debian: openmpi-bin), and build "
        "shakedown where its headers are (libopenmpi-dev); on GPUs the nccl backend needs no MPI");
  }
  require_matching_mpi(fleet, placement);
  return std::make_unique<MpiGang>(fleet, placement, facts_of_hosts(fleet, placement.hosts),
                                   arguments);
}

std::unique_ptr<Gang> start_under_mpirun(Fleet& fleet, const Placement& placement,
                                         const std::vector<std::string>& arguments) {
  if (const std::optional<std::string> why = why_no_mpirun(fleet, placement.hosts)) {
    throw could_not_run(*why, "put the Open MPI that the programs were built with on the PATH");
  }
  std::vector<agent::HostFacts> facts = facts_of_hosts(fleet, placement.hosts);
  for (agent::HostFacts& of_host : facts) of_host.mpi_worker = of_host.executable;
  return std::make_unique<MpiGang>(fleet, placement, std::move(facts), arguments);
}

}  // namespace shakedown::fleet

// mpirun runs on the first host, but starts nothing itself: in place of ssh it is given `echo`, so
// it prints each host's daemon command, and that host's agent runs it. Hosts thus need no way to
// log in to each other, and every process is some agent's child.

#include "fleet/mpi.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "collective/worker_protocol.h"
#include "core/json.h"
#include "core/text.h"
#include "fleet/all_hosts.h"
#include "fleet/mpi_commands.h"
#include "os/files.h"

namespace shakedown::fleet {
namespace {

constexpr Seconds session_folder_limit{15};
constexpr Seconds mpi_check_limit{60};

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
        folders_(fleet, session_folder_limit) {
    const std::string prefix = fresh_folder_name("session");
    std::vector<HostFolders::Request> requests(hosts_.size());
    for (std::size_t node = 0; node < hosts_.size(); ++node) {
      // Numbered, since hosts may share a file system.
      requests[node] = {
          hosts_[node].name,
          {{"parent", ""}, {"in_memory", true}, {"name", fmt::format("{}-{}", prefix, node)}}};
    }
    folders_.make(requests);
    mpirun_ = start(hosts_.at(0).name, commands_.mpirun(arguments, folders_.path(0)), "mpirun");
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
  // For Open MPI's session files and shared memory.
  HostFolders folders_;
  ProcessId mpirun_ = 0;
  std::map<std::size_t, ProcessId> daemons_;
  std::optional<Rank> failed_rank_;
};

// `lack` is followed by the hosts that have no such program.
std::optional<std::string> why_missing(const Fleet& fleet, const Hosts& hosts,
                                       std::optional<std::string> agent::HostFacts::*program,
                                       const std::string& lack) {
  std::vector<std::string> without = names_of(hosts);
  std::erase_if(without,
                [&](const auto& host) { return (fleet.facts(host).*program).has_value(); });
  return without.empty() ? std::nullopt : std::optional(lack + list_briefly(without));
}

std::optional<std::string> why_no_mpirun(const Fleet& fleet, const Hosts& hosts) {
  return why_missing(fleet, hosts, &agent::HostFacts::mpirun,
                     "Open MPI's mpirun is not on the PATH of ");
}

// What one host printed. What it leaves unclear is no fault: the launch will tell.
struct MpiVersions {
  std::string load_error;
  std::string library;
  std::string launcher;
};

MpiVersions read_mpi_versions(const std::string& text) {
  static const RE2 load_error{R"(((?:error while loading|symbol lookup error|version `).*))"};
  static const RE2 library{"shakedown-mpi uses (.*)"};
  static const RE2 open_launcher{R"(\(Open ?(?:MPI|RTE)\) (\d\S*))"};
  static const RE2 other_launcher{R"((HYDRA|Intel\(R\) MPI|MVAPICH))"};
  MpiVersions found;
  RE2::PartialMatch(text, load_error, &found.load_error);
  RE2::PartialMatch(text, library, &found.library);
  if (std::string name; RE2::PartialMatch(text, open_launcher, &name)) {
    found.launcher = "Open MPI v" + name;
  } else if (RE2::PartialMatch(text, other_launcher, &name)) {
    found.launcher = name == "HYDRA" ? "MPICH" : name;
  }
  return found;
}

// "Open MPI v4.1": releases that differ only after this work together.
std::string mpi_series(const std::string& name) { return name.substr(0, name.rfind('.')); }

// Throws unless shakedown-mpi loads on every host, with the Open MPI that mpirun belongs to.
// Ranks of another MPI would hang, crash, or each run as a job of one.
void require_matching_mpi(Fleet& fleet, const Placement& placement) {
  const std::string mend =
      "put one Open MPI on PATH and LD_LIBRARY_PATH on every host, or build shakedown against the "
      "hosts' own with -DSHAKEDOWN_MPI=FOLDER; on GPUs the nccl backend needs no MPI";
  const auto question_for = [&](std::size_t node) -> Json {
    const agent::HostFacts& facts = fleet.facts(placement.hosts[node].name);
    const std::string script =
        fmt::format("PATH=$PATH:{}; {} library 2>&1; mpirun --version 2>&1",
                    shell_quote(os::Path(facts.mpirun.value()).parent_path().string()),
                    shell_quote(facts.mpi_worker.value()));
    return {{"program", "/bin/sh"},
            {"spec", os::ProcessSpec{{"/bin/sh", "-c", script}, placement.env}},
            {"limit_s", mpi_check_limit.count()}};
  };
  const Json answers =
      ask_all_hosts(fleet, placement.hosts, "run_tool", question_for, mpi_check_limit * 2);
  std::string first_library;
  for (std::size_t node = 0; node < answers.size(); ++node) {
    const MpiVersions found = read_mpi_versions(answers[node].at("text"));
    const auto fault = [&](const std::string& what) {
      return could_not_run(fmt::format("on {}, shakedown-mpi {}", placement.hosts[node].name, what),
                           mend);
    };
    if (!found.load_error.empty()) throw fault("cannot load its MPI: " + found.load_error);
    if (found.library.empty()) continue;
    if (!found.library.starts_with("Open MPI"))
      throw fault("uses " + found.library + ", not Open MPI");
    if (!found.launcher.empty() && mpi_series(found.launcher) != mpi_series(found.library)) {
      throw fault(fmt::format("uses {}, but mpirun is that of {}", found.library, found.launcher));
    }
    if (node == 0) first_library = found.library;
    if (!first_library.empty() && mpi_series(first_library) != mpi_series(found.library)) {
      throw fault(fmt::format("uses {}, and on {} {}", found.library, placement.hosts[0].name,
                              first_library));
    }
  }
}

}  // namespace

std::optional<std::string> why_no_mpi(const Fleet& fleet, const Hosts& hosts) {
  if (auto why = why_no_mpirun(fleet, hosts)) return why;
  return why_missing(fleet, hosts, &agent::HostFacts::mpi_worker,
                     "shakedown-mpi is neither beside shakedown nor on the PATH of ");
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

#include "fleet/mpi_check.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "core/json.h"
#include "core/text.h"
#include "os/files.h"

namespace shakedown::fleet {
namespace {

constexpr Seconds mpi_check_limit{60};

// What one host printed. What it leaves unclear is no fault: the launch will tell.
struct MpiVersions {
  std::string load_error;
  std::string library;
  std::string launcher;
};

RequestId ask_for_mpi_versions(Fleet& fleet, const std::string& host, const Environment& env) {
  const agent::HostFacts& facts = fleet.facts(host);
  const std::string script =
      fmt::format("PATH=$PATH:{}; {} library 2>&1; mpirun --version 2>&1",
                  shell_quote(os::Path(facts.mpirun.value()).parent_path().string()),
                  shell_quote(facts.mpi_worker.value()));
  return fleet.ask(host, "run_tool",
                   {{"program", "/bin/sh"},
                    {"spec", os::ProcessSpec{.argv = {"/bin/sh", "-c", script}, .env = env}},
                    {"limit_s", mpi_check_limit.count()}});
}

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

}  // namespace

void require_matching_mpi(Fleet& fleet, const Placement& placement) {
  const std::string mend =
      "put one Open MPI on PATH and LD_LIBRARY_PATH on every host, or build shakedown against the "
      "hosts' own with -DSHAKEDOWN_MPI=FOLDER; on GPUs the nccl backend needs no MPI";
  std::vector<RequestId> requests;
  requests.reserve(placement.hosts.size());
  for (const Host& host : placement.hosts) {
    requests.push_back(ask_for_mpi_versions(fleet, host.name, placement.env));
  }
  const os::Deadline deadline{mpi_check_limit * 2};
  std::string first_library;
  for (std::size_t node = 0; node < requests.size(); ++node) {
    const MpiVersions found = read_mpi_versions(fleet.await(requests[node], deadline).at("text"));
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

}  // namespace shakedown::fleet

// shakedown-mpi: one rank of a sweep or of step replay. shakedown starts it through mpirun.

#include <mpi.h>

#include <array>
#include <string>
#include <vector>

#include "collective/mpi/machine.h"
#include "collective/mpi/mpi_communicator.h"
#include "collective/mpi/net_probe.h"
#include "collective/worker.h"
#include "core/json.h"
#include "core/text.h"

namespace shakedown::collective {
namespace {

// "Open MPI v4.1.4".
std::string mpi_library_name() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  return std::string(split(text.data(), ',').at(0));
}

void run_worker(const std::vector<std::string>& words) {
  if (words.size() == 1 && words[0] == "library")
    return print_line("shakedown-mpi uses " + mpi_library_name());
  choose_tcp_interface();
  nap_if_crowded();
  if (words.size() == 2 && words[0] == "net") return run_net_probes(parse_json_text(words[1]));
  const bool sweeps = words.size() == 2 && words[0] == "sweep";
  if (!sweeps && (words.size() != 3 || words[0] != "replay")) {
    throw bad_input({}, "expected `sweep SPEC_JSON` or `replay SPEC_JSON SCRATCH_DIR`",
                    "run `shakedown collectives` or `shakedown pilot`, which start this program");
  }
  const Json spec = parse_json_text(words[1]);
  const auto heartbeat = sweeps ? start_heartbeat(own_mpi_rank().value_or(0)) : std::jthread{};
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MpiCommunicator communicator;
  if (!sweeps) return serve_replay(communicator, spec, words[2]);
  serve_sweep(communicator, spec, mpi_library_name(), try_mpi_transport);
  MPI_Finalize();
}

}  // namespace
}  // namespace shakedown::collective

// Open MPI frees little of what it takes, and from plug-ins that are gone before the count.
extern "C" int __lsan_is_turned_off() { return 1; }

// After an error it leaves without MPI_Finalize, which makes mpirun end the other ranks.
int main(int argc, char** argv) {
  namespace collective = shakedown::collective;
  return collective::run_as_worker([&] { collective::run_worker({argv + 1, argv + argc}); });
}

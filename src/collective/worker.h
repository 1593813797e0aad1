#pragma once

#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "collective/communicator.h"
#include "collective/spec.h"
#include "collective/worker_protocol.h"
#include "os/files.h"

// What a rank's process does, whichever library it runs on.
namespace shakedown::collective {

// In one write, so that lines of different threads and ranks do not mix.
void print_line(const std::string& line);
void print_message(const SweepMessage& message);

// As the hosts file calls it.
std::string own_host();

// Where mpirun started this process.
std::optional<int> own_mpi_rank();

// Speaks for the rank until it is destroyed. Start it before the library, whose start also waits
// for every rank.
std::jthread start_heartbeat(int rank);

// `library` is its name and version. `try_transport` runs on all ranks before the first call.
void serve_sweep(GroupCommunicator& communicator, const SweepSpec& spec, const std::string& library,
                 const std::function<std::optional<std::string>()>& try_transport = {});
// Runs steps until the process is ended, or throws. Rank 0 prints a CSV step log. Checkpoints go to
// `scratch`.
void serve_replay(Communicator& communicator, const ReplaySpec& spec, const os::Path& scratch);

// The exit code of `work`, whose error is printed for shakedown to read.
int run_as_worker(const std::function<void()>& work);

}  // namespace shakedown::collective

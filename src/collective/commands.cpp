#include "collective/commands.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <string>
#include <vector>

#include "collective/nccl/job_library.h"
#include "collective/nccl/nccl_worker.h"
#include "collective/worker.h"
#include "core/text.h"
#include "os/line_buffer.h"
#include "os/own_addresses.h"
#include "os/process.h"

namespace shakedown::collective {
namespace {

bool process_is_stopped(pid_t process) {
  const std::string stat = os::read_file("/proc/" + std::to_string(process) + "/stat").value_or("");
  const std::size_t name_end = stat.rfind(") ");
  return name_end != std::string::npos && to_lower(stat.substr(name_end + 2, 1)) == "t";
}

// False once both streams have ended.
bool pass_lines_on(std::array<pollfd, 2>& streams, std::array<std::string, 2>& pending,
                   const os::Deadline& deadline) {
  ::poll(streams.data(), streams.size(), deadline.left_ms());
  for (std::size_t i = 0; i < streams.size(); ++i) {
    if (streams.at(i).revents == 0) continue;
    if (!os::read_some(streams.at(i).fd, pending.at(i))) {
      streams.at(i).fd = -1;
      pending.at(i) += '\n';
    }
    os::take_lines(pending.at(i), [](std::string_view line) { print_line(std::string(line)); });
  }
  return streams[0].fd >= 0 || streams[1].fd >= 0;
}

// Runs another's program as `ranks` ranks, and speaks for them as a worker would: a greeting, and
// heartbeats unless it is stopped. Its output passes in whole lines. Returns its exit code.
int escort(const std::vector<std::string>& command, int ranks) {
  if (::access(os::find_program(command.at(0)).value_or(command[0]).c_str(), X_OK) != 0) {
    throw could_not_run("there is no program " + command[0],
                        "build nccl-tests with MPI=1, and name its build folder with --nccl-tests "
                        "or collectives.nccl_tests");
  }
  Environment env;
  if (const std::optional<os::Path> nccl = find_job_nccl(); nccl && nccl->has_parent_path()) {
    const auto others = os::environment_value("LD_LIBRARY_PATH");
    env["LD_LIBRARY_PATH"] = nccl->parent_path().string() + (others ? ":" + *others : "");
  }
  os::Process child{{.argv = command, .env = env}};
  child.input.close();
  const int first = own_mpi_rank().value_or(0);
  for (int rank = first; rank < first + ranks; ++rank) {
    print_message({.rank = rank, .host = own_host(), .hostname = os::own_hostname()});
  }
  std::array<pollfd, 2> streams = {
      {{child.output.get(), POLLIN, 0}, {child.errors.get(), POLLIN, 0}}};
  std::array<std::string, 2> pending;
  while (true) {
    const os::Deadline next_beat{heartbeat_interval};
    while (!next_beat.passed()) {
      if (pass_lines_on(streams, pending, next_beat)) continue;
      if (const auto status = child.wait(next_beat)) return status->code;
    }
    if (process_is_stopped(child.id())) continue;
    for (int rank = first; rank < first + ranks; ++rank) print_message({.rank = rank});
  }
}

}  // namespace

Command nccl_worker_command() {
  return {
      .name = "nccl-worker",
      .summary = "Be one rank of a sweep or of step replay, over NCCL",
      .example = "nccl-worker -- probe",
      .pass_through = [](const Arguments& arguments) -> int { run_nccl_worker(arguments.command); },
      .takes_command = true,
      .internal = true};
}

Command escort_command() {
  return {.name = "escort",
          .summary = "Run a program of nccl-tests, and keep saying that it is alive",
          .example = "escort -- all_reduce_perf",
          .options = {{"--ranks", "N", "How many ranks the one process holds", "1"}},
          .pass_through =
              [](const Arguments& arguments) {
                const auto ranks = static_cast<int>(arguments.integer("--ranks", 1, 1'000'000));
                int code = 0;
                const int own_code =
                    run_as_worker([&] { code = escort(arguments.command, ranks); });
                return own_code != 0 ? own_code : code;
              },
          .takes_command = true,
          .internal = true};
}

}  // namespace shakedown::collective

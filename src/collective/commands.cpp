#include "collective/commands.h"

#include "collective/escort.h"
#include "collective/nccl/nccl_worker.h"

namespace shakedown::collective {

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
                return escort(arguments.command,
                              static_cast<int>(arguments.integer("--ranks", 1, 1'000'000)));
              },
          .takes_command = true,
          .internal = true};
}

}  // namespace shakedown::collective

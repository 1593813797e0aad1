#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "fleet/gang.h"
#include "job/scratch.h"
#include "supervise/supervisor.h"

namespace shakedown::supervise {

// What tells one start from another.
struct StartOrder {
  Placement placement;
  std::string run;
  int attempt = 1;
  std::string scratch;
  // Of the checkpoint that it should resume from.
  std::int64_t resumed_step = 0;

  // Of the job's processes on a host.
  std::string mark_on(const Assignment& assignment, const std::string& host) const;
};

// mpirun or srun starts the ranks, so the host of a command says nothing of theirs.
bool starts_own_ranks(const job::JobSpec& job);

// Tells commands apart without storing them.
std::string digest_of(const job::JobSpec& job);
// Unknown for a digest that was sealed with another key.
std::optional<bool> is_digest_of(const std::string& digest, const job::JobSpec& job);

// The processes of one start. They end with it.
struct StartedJob {
  std::unique_ptr<job::Scratch> files;
  std::unique_ptr<job::Scratch> clock;
  std::unique_ptr<fleet::Gang> gang;
  // It reads the step file, and lives until it is ended.
  std::optional<fleet::ProcessId> follower;
  // By host, where the command runs once there.
  std::map<std::string, fleet::ProcessId> commands;
};

StartedJob start_job(fleet::Fleet& fleet, const Assignment& assignment, const StartOrder& order);

}  // namespace shakedown::supervise

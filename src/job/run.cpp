#include "job/run.h"

#include <fmt/format.h>

#include <memory>

#include "core/json.h"
#include "core/text.h"
#include "fleet/worker.h"
#include "job/command.h"
#include "job/scratch.h"
#include "job/step_clock/step_clock.h"
#include "job/traces.h"
#include "job/watch.h"

namespace shakedown::job {
namespace {

std::vector<std::string> replay_arguments(const collective::ReplaySpec& replay,
                                          const std::string& scratch) {
  return {"replay", to_text(replay), scratch};
}

JobResult run_job_command(fleet::Fleet& fleet, const JobSpec& job, const Placement& placement,
                          JobSite site, JobWatch& watch) {
  const std::string& first_host = placement.hosts.front().name;
  const int master_port = fleet.call(first_host, "find_free_port", Json::object());
  site.master_port = std::to_string(master_port);
  std::unique_ptr<Scratch> clock;
  fleet::Gang gang{fleet};
  if (job.step_file) {
    watch.read_steps_from(start_step_follower(fleet, gang, job, first_host, site.scratch));
  }
  clock = start_step_clock(fleet, gang, job, placement.hosts);
  for (const JobProcess& process :
       job_processes(std::get<std::string>(job.work), job.per, placement, site)) {
    const std::string& shell = fleet.facts(process.host).shell;
    gang.start(process.host, job_process_spec(process, shell, job.directory, clock.get()),
               process.label);
  }
  JobResult result = watch.watch(gang);
  result.master_port = master_port;
  return result;
}

}  // namespace

JobResult run_job(fleet::Fleet& fleet, const JobSpec& job, const Placement& placement,
                  int repetition, const os::Path& output_file) {
  const auto* command = std::get_if<std::string>(&job.work);
  const Scratch scratch{fleet, placement.hosts, job.scratch,
                        fmt::format("{}-{}", placement.name, repetition),
                        job_files(command != nullptr ? *command : "", job.per, placement.hosts)};
  JobWatch watch{job,
                 {.placement = placement.name,
                  .repetition = repetition,
                  .started_at_s = os::wall_clock_s(),
                  .ranks = rank_map_of(placement.hosts)},
                 output_file};
  if (command != nullptr) {
    watch.prove_transport(fleet, placement);
    const JobSite site{.scratch = scratch.path(), .repetition = std::to_string(repetition)};
    JobResult result = run_job_command(fleet, job, placement, site, watch);
    if (job.trace) {
      collect_traces(fleet, placement.hosts, replace_all(*job.trace, "{scratch}", scratch.path()),
                     result);
    }
    return result;
  }
  const auto& replay = std::get<collective::ReplaySpec>(job.work);
  const std::unique_ptr<fleet::Gang> gang = fleet::start_worker(
      fleet, placement, replay.backend, replay_arguments(replay, scratch.path()),
      std::max(job.start_limit, job.stall_limit.value_or(job.start_limit)));
  return watch.watch(*gang);
}

std::vector<std::string> job_launch_lines(const JobSpec& job, const Placement& placement) {
  const JobSite site{.scratch = (job.scratch.empty() ? "/tmp" : job.scratch) + "/FRESH",
                     .master_port = "PORT",
                     .repetition = "N"};
  if (const auto* replay = std::get_if<collective::ReplaySpec>(&job.work)) {
    if (replay->backend == Backend::nccl) {
      return {"each slot: shakedown nccl-worker -- " +
              shell_line(replay_arguments(*replay, site.scratch))};
    }
    return {fmt::format("{}: mpirun -n {} shakedown-mpi {}", placement.hosts.front().name,
                        total_slots(placement.hosts),
                        shell_line(replay_arguments(*replay, site.scratch)))};
  }
  std::vector<std::string> lines;
  for (const JobProcess& process :
       job_processes(std::get<std::string>(job.work), job.per, placement, site)) {
    lines.push_back(fmt::format("{}: {}", process.host, process.shell_line));
  }
  return lines;
}

}  // namespace shakedown::job

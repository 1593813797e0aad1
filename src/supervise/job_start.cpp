#include "supervise/job_start.h"

#include <fmt/format.h>

#include "agent/supervisor/job_processes.h"
#include "core/text.h"
#include "launch/worker.h"
#include "records/digest.h"
#include "stages/job_command.h"
#include "stages/step_clock/step_clock.h"

namespace shakedown::supervise {
namespace {

Environment with_mark(Environment env, const std::string& mark) {
  for (const std::string& variable : agent::job_mark_variables) env[variable] = mark;
  return env;
}

std::string command_text_of(const stages::JobSpec& job) {
  const auto* command = std::get_if<std::string>(&job.work);
  return command != nullptr ? *command : "the step replay";
}

// FNV-1a, which the first release stored.
std::string first_journal_digest(const std::string& command) {
  std::uint32_t hash = 2166136261U;
  for (const char c : command) hash = (hash ^ static_cast<unsigned char>(c)) * 16777619U;
  return fmt::format("{:08x}", hash);
}

}  // namespace

bool starts_own_ranks(const stages::JobSpec& job) {
  return job.per == stages::Per::job || !std::holds_alternative<std::string>(job.work);
}

std::string digest_of(const stages::JobSpec& job) {
  return seal_digest(short_digest(command_text_of(job)));
}

std::optional<bool> is_digest_of(const std::string& digest, const stages::JobSpec& job) {
  const std::string command = command_text_of(job);
  if (const std::string old = first_journal_digest(command); digest.size() == old.size()) {
    return digest == old;
  }
  const std::optional<std::string> stored = comparable_digest(digest);
  return stored ? std::optional(stored == comparable_digest(short_digest(command))) : std::nullopt;
}

std::string StartOrder::mark_on(const Assignment& assignment, const std::string& host) const {
  return fmt::format("{}/{}/{}", run, attempt, starts_own_ranks(assignment.job) ? "" : host + "/");
}

StartedJob start_job(launch::Fleet& fleet, const Assignment& assignment, const StartOrder& order) {
  const stages::JobSpec& job = assignment.job;
  const Hosts& hosts = order.placement.hosts;
  const std::string& first_host = hosts.front().name;
  StartedJob started;
  if (const auto* replay = std::get_if<collective::ReplaySpec>(&job.work)) {
    Placement placement = order.placement;
    placement.env = with_mark(placement.env, order.mark_on(assignment, first_host));
    started.gang =
        launch::start_worker(fleet, placement, replay->backend,
                             {"replay", to_text(*replay), order.scratch}, job.start_limit);
    return started;
  }
  const auto& command = std::get<std::string>(job.work);
  const int port = fleet.call(first_host, "find_free_port", Json::object());
  stages::JobSite site{order.scratch, std::to_string(port), "1"};
  if (const auto files = stages::job_files(command, job.per, hosts); !files.empty()) {
    started.files = std::make_unique<stages::Scratch>(fleet, hosts, "", "hosts", files);
    site.files = started.files->path();
  }
  started.gang = std::make_unique<launch::Gang>(fleet);
  if (job.step_file) {
    started.follower =
        stages::start_step_follower(fleet, *started.gang, job, first_host, order.scratch);
  }
  started.clock = stages::start_step_clock(fleet, *started.gang, job, hosts);
  for (stages::JobProcess& process :
       stages::job_processes(command, job.per, order.placement, site)) {
    process.env = with_mark(process.env, order.mark_on(assignment, process.host));
    const launch::ProcessId id =
        started.gang->start(process.host,
                            stages::job_process_spec(process, fleet.facts(process.host).shell,
                                                     job.directory, started.clock.get()),
                            process.label);
    if (job.per == stages::Per::host) started.commands[process.host] = id;
  }
  return started;
}

}  // namespace shakedown::supervise

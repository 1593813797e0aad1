#include "supervise/job_start.h"

#include <fmt/format.h>

#include "core/json.h"
#include "core/text.h"
#include "fleet/agent/job_processes.h"
#include "fleet/worker.h"
#include "job/command.h"
#include "job/step_clock/step_clock.h"
#include "records/digest.h"

namespace shakedown::supervise {
namespace {

Environment with_mark(Environment env, const std::string& mark) {
  for (const std::string& variable : agent::job_mark_variables) env[variable] = mark;
  return env;
}

std::string command_text_of(const job::JobSpec& job) {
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

bool starts_own_ranks(const job::JobSpec& job) {
  return job.per == job::Per::job || !std::holds_alternative<std::string>(job.work);
}

std::string digest_of(const job::JobSpec& job) {
  return seal_digest(short_digest(command_text_of(job)));
}

std::optional<bool> is_digest_of(const std::string& digest, const job::JobSpec& job) {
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

StartedJob start_job(fleet::Fleet& fleet, const Assignment& assignment, const StartOrder& order) {
  const job::JobSpec& job = assignment.job;
  const Hosts& hosts = order.placement.hosts;
  const std::string& first_host = hosts.front().name;
  StartedJob started;
  if (const auto* replay = std::get_if<collective::ReplaySpec>(&job.work)) {
    Placement placement = order.placement;
    placement.env = with_mark(placement.env, order.mark_on(assignment, first_host));
    started.gang =
        fleet::start_worker(fleet, placement, replay->backend,
                            {"replay", to_text(*replay), order.scratch}, job.start_limit);
    return started;
  }
  const auto& command = std::get<std::string>(job.work);
  const int port = fleet.call(first_host, "find_free_port", Json::object());
  job::JobSite site{order.scratch, std::to_string(port), "1"};
  if (const auto files = job::job_files(command, job.per, hosts); !files.empty()) {
    started.files = std::make_unique<job::Scratch>(fleet, hosts, "", "hosts", files);
    site.files = started.files->path();
  }
  started.gang = std::make_unique<fleet::Gang>(fleet);
  if (job.step_file) {
    started.follower =
        job::start_step_follower(fleet, *started.gang, job, first_host, order.scratch);
  }
  started.clock = job::start_step_clock(fleet, *started.gang, job, hosts);
  for (job::JobProcess& process : job::job_processes(command, job.per, order.placement, site)) {
    process.env = with_mark(process.env, order.mark_on(assignment, process.host));
    const fleet::ProcessId id =
        started.gang->start(process.host,
                            job::job_process_spec(process, fleet.facts(process.host).shell,
                                                  job.directory, started.clock.get()),
                            process.label);
    if (job.per == job::Per::host) started.commands[process.host] = id;
  }
  return started;
}

}  // namespace shakedown::supervise

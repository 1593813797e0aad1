#include "job/job.h"

#include <fmt/format.h>

#include <utility>

#include "core/json.h"
#include "core/text.h"
#include "fleet/agent/job_processes.h"
#include "fleet/worker.h"
#include "job/command.h"
#include "job/step_clock/step_clock.h"

namespace shakedown::job {
namespace {

constexpr Seconds step_follower_start_limit{30};

std::vector<std::string> replay_arguments(const collective::ReplaySpec& replay,
                                          const std::string& scratch) {
  return {"replay", to_text(replay), scratch};
}

Start with_addresses(const fleet::Fleet& fleet, Start start) {
  start.placement.hosts = fleet.addressed(start.placement.hosts);
  return start;
}

}  // namespace

bool starts_own_ranks(const JobSpec& spec) {
  return spec.per == Per::job || !std::holds_alternative<std::string>(spec.work);
}

Job::Job(fleet::Fleet& fleet, const JobSpec& spec, Start start)
    : fleet_(fleet),
      spec_(spec),
      start_(with_addresses(fleet, std::move(start))),
      output_(start_.output_file, spec, start_.resumed_step),
      transport_(fleet, spec, start_.placement) {
  const auto* command = std::get_if<std::string>(&spec.work);
  const auto files = job_files(command != nullptr ? *command : "", spec.per, hosts());
  if (!start_.scratch) {
    const std::string name = fmt::format("{}-{}", start_.placement.name, start_.repetition);
    files_ = std::make_unique<Scratch>(fleet, hosts(), spec.scratch, name, files);
  } else if (command != nullptr && !files.empty()) {
    files_ = std::make_unique<Scratch>(fleet, hosts(), "", "hosts", files);
  }
  scratch_ = start_.scratch ? *start_.scratch : files_->path();
  if (command != nullptr) {
    start_command(*command);
  } else {
    start_replay(std::get<collective::ReplaySpec>(spec.work));
  }
}

std::string Job::mark_on(const std::string& host) const {
  return start_.mark.value_or("") + (starts_own_ranks(spec_) ? "" : host + "/");
}

Environment Job::marked(Environment env, const std::string& host) const {
  if (!start_.mark) return env;
  for (const std::string& variable : agent::job_mark_variables) env[variable] = mark_on(host);
  return env;
}

void Job::start_replay(const collective::ReplaySpec& replay) {
  Placement placement = start_.placement;
  placement.env = marked(placement.env, hosts().front().name);
  gang_ = fleet::start_worker(fleet_, placement, replay.backend, replay_arguments(replay, scratch_),
                              std::max(spec_.start_limit, spec_.stall_limit.value_or(Seconds{0})));
}

void Job::start_command(const std::string& command) {
  const int port = fleet_.call(hosts().front().name, "find_free_port", Json::object());
  master_port_ = port;
  JobSite site{scratch_, std::to_string(port), std::to_string(start_.repetition)};
  if (files_) site.files = files_->path();
  gang_ = std::make_unique<fleet::Gang>(fleet_);
  if (spec_.step_file) follow_step_file(replace_all(*spec_.step_file, "{scratch}", scratch_));
  clock_ = start_step_clock(fleet_, *gang_, spec_, hosts());
  for (JobProcess& process : job_processes(command, spec_.per, start_.placement, site)) {
    if (spec_.per == Per::job && files_)
      narrow_slurm_allocation(fleet_, hosts(), files_->path(), process);
    process.env = marked(process.env, process.host);
    const std::string& shell = fleet_.facts(process.host).shell;
    const fleet::ProcessId id =
        gang_->start(process.host, job_process_spec(process, shell, spec_.directory, clock_.get()),
                     process.label);
    if (spec_.per == Per::host) commands_[process.host] = id;
  }
}

// Returns once it is watching, so that it misses no line of the job's.
void Job::follow_step_file(const std::string& path) {
  const std::string& host = hosts().front().name;
  gang_->start(host, {{fleet_.facts(host).executable, "follow", path}, {}, spec_.directory},
               step_file_label);
  has_step_file_ = true;
  // An event that is taken ends the fleet's adopting, and the rest would be started a second time.
  if (start_.is_adopted) return;
  bool is_watching = false;
  gang_->listen(os::Deadline{step_follower_start_limit},
                {.on_line = [&](const auto&, const auto&) { is_watching = true; },
                 .is_done = [&] { return is_watching || gang_->finished(); }});
}

std::optional<fleet::ProcessId> Job::command_on(const std::string& host) const {
  return commands_.contains(host) ? std::optional(commands_.at(host)) : std::nullopt;
}

std::optional<fleet::ProcessId> Job::process_of(const std::string& host,
                                                const std::string& label) const {
  if (const auto own = command_on(host); own && gang_->label(*own) == label) return own;
  for (const auto& [process, its_label] : gang_->labels()) {
    if (its_label == label) return process;
  }
  return std::nullopt;
}

fleet::Handlers Job::reading_for(const Handlers& handlers) {
  const auto read = [this, &handlers](const std::string& host, const fleet::OutputLine& line) {
    const std::string& speaker = label(line.process);
    if (speaker != step_clock_label) {
      start_.keep(fmt::format("{:.6f} [{} on {}] {}\n", line.at_s, speaker, host, line.text));
      transport_.read(host, line.text);
    }
    if (handlers.on_line) handlers.on_line(host, line, output_.read(host, speaker, line));
  };
  return {read, handlers.on_end, handlers.on_loss, handlers.is_done};
}

bool Job::listen(const os::Deadline& deadline, const Handlers& handlers) {
  return gang_->listen(deadline, reading_for(handlers));
}

void Job::stop(Seconds grace, const Handlers& handlers) {
  gang_->stop(grace, reading_for(handlers));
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

#include "job/job.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <utility>

#include "core/embedded.h"
#include "core/json.h"
#include "core/text.h"
#include "fleet/agent/job_processes.h"
#include "fleet/worker.h"
#include "job/command.h"

namespace shakedown::job {
namespace {

// Hosts that are one machine share a pipe, and the first helper reads it.
constexpr const char* tick_relay =
    R"(read -r host </proc/sys/kernel/hostname && mkfifo -m 600 "$0/steps-$host" 2>/dev/null &&)"
    R"( exec cat <>"$0/steps-$host")";
// The host's own PYTHONPATH is known only there, and so is whether it sizes the flight recorder.
constexpr const char* with_clock_on_path =
    R"([ -n "$TORCH_FR_BUFFER_SIZE$TORCH_NCCL_TRACE_BUFFER_SIZE" ] ||)"
    R"( export TORCH_NCCL_TRACE_BUFFER_SIZE=2000; )"
    R"(export PYTHONPATH="$2${PYTHONPATH:+:$PYTHONPATH}"; exec "$0" -c "$1")";

// Puts the clock's files on the hosts, and starts its helpers. Nothing where a
// host has no room for it.
std::unique_ptr<Scratch> start_step_clock(fleet::Fleet& fleet, fleet::Gang& gang,
                                          const Hosts& hosts) {
  std::map<std::string, std::string> files;
  for (const std::string name :
       {"sitecustomize.py", "shakedown_witness.py", "shakedown_step_clock.py"})
    files[name] = embedded_file("src/job/step_clock/" + name);
  files["usercustomize.py"] = files.at("sitecustomize.py");
  std::unique_ptr<Scratch> folder;
  try {
    folder = std::make_unique<Scratch>(fleet, hosts, "", "clock", files);
  } catch (const Error&) {
    return nullptr;
  }
  for (const Host& host : hosts) {
    gang.start_helper(host.name, {{"/bin/sh", "-c", tick_relay, folder->path()}}, step_clock_label);
  }
  return folder;
}

std::vector<std::string> clocked_command(const std::string& shell, std::string line,
                                         const std::string& folder) {
  // Keeps the clock in a command such as `PYTHONPATH=src python3 train.py`.
  static const RE2 assignment{R"(((?:^|[\s;&|(])PYTHONPATH=)([^\s;&|)]))"};
  if (shell_quote(folder) == folder) RE2::GlobalReplace(&line, assignment, "\\1" + folder + ":\\2");
  return {shell, "-c", with_clock_on_path, shell, line, folder};
}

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
  if (spec_.step_clock) clock_ = start_step_clock(fleet_, *gang_, hosts());
  for (JobProcess& process : job_processes(command, spec_.per, start_.placement, site)) {
    if (spec_.per == Per::job && files_)
      narrow_slurm_allocation(fleet_, hosts(), files_->path(), process);
    const std::string& shell = fleet_.facts(process.host).shell;
    os::ProcessSpec started{
        {shell, "-c", process.shell_line}, marked(process.env, process.host), spec_.directory};
    if (clock_) started.argv = clocked_command(shell, process.shell_line, clock_->path());
    const fleet::ProcessId id = gang_->start(process.host, started, process.label);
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

std::vector<TraceSummary> Job::collect_traces(const std::string& pattern,
                                              std::vector<std::string>& warnings) {
  using Stamps = std::map<std::string, std::string>;
  using Requests = std::vector<std::pair<std::string, fleet::RequestId>>;
  std::vector<std::string> problems;
  Requests listings;
  for (const Host& host : hosts()) {
    if (fleet_.is_lost(host.name)) continue;
    const Json wanted = {{"pattern", replace_all(pattern, "{scratch}", scratch_)}};
    listings.emplace_back(host.name, fleet_.ask(host.name, "list_traces", wanted));
  }
  // By path and stamp, so that a file on a shared file system is there once.
  std::map<Stamps::value_type, std::vector<std::string>> holders;
  for (const os::Deadline deadline{Seconds{60}}; const auto& [host, request] : listings) {
    try {
      for (const auto& file : fleet_.await(request, deadline).get<Stamps>())
        holders[file].push_back(host);
    } catch (const Error& error) {
      problems.emplace_back(error.what());
    }
  }
  Requests readings;
  for (const auto& [file, hosts] : holders) {
    const std::string& reader = hosts[readings.size() % hosts.size()];
    readings.emplace_back(file.first,
                          fleet_.ask(reader, "summarise_trace", {{"path", file.first}}));
  }
  std::vector<TraceSummary> traces;
  for (const os::Deadline deadline{Seconds{600}}; const auto& [path, request] : readings) {
    try {
      traces.push_back(fleet_.await(request, deadline).get<TraceSummary>());
    } catch (const Error& error) {
      problems.push_back(path.substr(path.rfind('/') + 1) + ": " + error.what());
    }
  }
  if (!problems.empty()) {
    warnings.push_back("not all of job.trace was read: " + list_briefly(problems, 2));
  } else if (traces.empty()) {
    warnings.emplace_back(
        "no file matches job.trace: the job must write its traces before its last measured step");
  }
  return traces;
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

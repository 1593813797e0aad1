#include "job/transport_gate.h"

#include <algorithm>

#include "core/text.h"
#include "formats/nccl/nccl_line.h"

namespace shakedown::job {
namespace {

constexpr Seconds transport_look_interval{0.5};
constexpr Seconds wait_for_other_hosts{1.5};
// Inside one NVLink domain every host names sockets, and only later says that it needs none.
constexpr Seconds wait_for_need_of_network{30};

}  // namespace

Environment nccl_log_environment(const Environment& declared) {
  // An empty file name brings back a log that the host's own environment would send elsewhere.
  Environment env = {
      {"NCCL_DEBUG", "INFO"}, {"NCCL_DEBUG_SUBSYS", "INIT,NET,ENV"}, {"NCCL_DEBUG_FILE", ""}};
  std::erase_if(env, [&](const auto& entry) { return declared.contains(entry.first); });
  return env;
}

bool job_declares_tcp(const JobSpec& job, const Placement& placement) {
  const auto* command = std::get_if<std::string>(&job.work);
  return formats::declares_tcp(placement.env) ||
         (command != nullptr && contains(*command, "NCCL_NET=Socket"));
}

JobTransport::JobTransport(const fleet::Fleet& fleet, const JobSpec& job,
                           const Placement& placement)
    : job_(job),
      placement_(placement),
      expectation_{job.transport.expect, job_declares_tcp(job, placement), placement.hosts} {
  // Otherwise each agent sees only its own host's lines.
  if (job.per == Per::job) {
    for (const Host& host : placement.hosts) {
      const std::string& full = fleet.facts(host.name).hostname;
      const auto [entry, is_new] = known_names_.emplace(full.substr(0, full.find('.')), host.name);
      if (!is_new) entry->second.clear();
    }
  }
  for (const Host& host : placement.hosts) known_names_[host.name] = host.name;
}

std::string JobTransport::placement_name_of(std::string_view logged, const std::string& seen_on) {
  if (const auto known = known_names_.find(logged); known != known_names_.end())
    return known->second;
  if (job_.per == Per::job || logged.empty()) return "";
  return own_names_.try_emplace(seen_on, logged).first->second == logged ? seen_on : "";
}

bool JobTransport::read(const std::string& host, const std::string& line) {
  const std::optional<formats::NcclLine> message = formats::find_nccl_line(line);
  if (!message) return false;
  has_news_ = true;
  return reader_.feed(line, placement_name_of(message->host(), host));
}

bool JobTransport::should_stop(bool job_has_stepped) {
  if (has_news_ && next_look_.passed() && job_.transport.stops) {
    has_news_ = false;
    const NcclLog log = reader_.log();
    needs_network_ =
        log.net_channels > 0 || log.nodes > 1 ||
        std::ranges::any_of(log.processes, [](const NcclProcess& process) {
          return process.transport != transport::unknown && !transport::is_tcp(process.transport);
        });
    if (formats::prove_transport(log, expectation_).faults.empty()) {
      faulty_since_.reset();
    } else if (!faulty_since_) {
      faulty_since_ = os::steady_now();
    }
    next_look_ = os::Deadline{transport_look_interval};
  }
  const Seconds wait =
      needs_network_ || job_has_stepped ? wait_for_other_hosts : wait_for_need_of_network;
  return faulty_since_ && os::steady_now() - *faulty_since_ > wait;
}

TransportProof JobTransport::proof() const {
  const NcclLog log = reader_.log();
  TransportProof proof = formats::prove_transport(log, expectation_);
  if (proof.state != "unknown") return proof;
  const Environment& env = placement_.env;
  if (env.contains("NCCL_DEBUG_FILE")) {
    proof.notes.emplace_back(
        "the recipe sets NCCL_DEBUG_FILE: give those files to `shakedown transport`");
  } else if (env.contains("NCCL_DEBUG") || env.contains("NCCL_DEBUG_SUBSYS")) {
    proof.notes.emplace_back(
        "the proof needs NCCL_DEBUG=INFO, with INIT among any NCCL_DEBUG_SUBSYS");
  } else if (job_.per == Per::job && !log.processes.empty()) {
    proof.notes.emplace_back("pass NCCL_DEBUG on to every rank; mpirun needs -x NCCL_DEBUG");
  }
  return proof;
}

}  // namespace shakedown::job

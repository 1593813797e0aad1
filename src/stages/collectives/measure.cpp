#include "stages/collectives/measure.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "collective/sweep.h"
#include "collective/worker_protocol.h"
#include "core/json.h"
#include "core/text.h"
#include "fleet/all_hosts.h"
#include "fleet/worker.h"
#include "formats/nccl/transport.h"
#include "job/transport_gate.h"
#include "stages/collectives/nccl_tests.h"
#include "stages/collectives/of_job.h"
#include "stages/collectives/watch.h"

namespace shakedown::collectives {
namespace {

bool has_rdma_device(fleet::Fleet& fleet, const Host& host) {
  try {
    return fleet.call(host.name, "fabric_devices", Json::object()).value("rdma", false);
  } catch (const Error&) {
    return false;
  }
}

void warn_of_missing_rows(const collective::SweepSpec& spec, int ranks,
                          std::vector<std::string>& warnings) {
  if (ranks == 1)
    warnings.emplace_back("one rank talks to nobody: these are times of a local copy");
  const std::vector<collective::Call> calls = collective::sweep_calls(spec, ranks);
  for (const Operation operation : spec.collectives) {
    if (std::ranges::count(calls, operation, &collective::Call::operation) > 0) continue;
    warnings.push_back(
        fmt::format("{} was not measured: on {} its smallest size is {}", name_of(operation),
                    counted(static_cast<std::size_t>(ranks), "rank"),
                    format_size(Bytes{collective::smallest_size_bytes(operation, ranks)})));
  }
}

// Leaves out what the backend cannot do, and says so.
std::vector<std::string> fit_to_backend(collective::SweepSpec& spec) {
  std::vector<std::string> warnings;
  if (spec.backend == Backend::nccl_tests && !spec.groups.empty()) {
    spec.groups.clear();
    warnings.emplace_back(
        "the parallel groups were not measured: that needs the nccl or mpi backend");
  }
  if (spec.backend != Backend::mpi) return warnings;
  const auto is_beyond_mpi = [](const collective::SizedCall& call) {
    return call.size_bytes > collective::largest_mpi_size_bytes;
  };
  if (std::erase_if(spec.job_calls, is_beyond_mpi) +
          std::erase_if(spec.groups, [&](const auto& group) { return is_beyond_mpi(group.call); }) >
      0) {
    warnings.emplace_back("calls of 8 GiB or more were not measured: MPI cannot make them");
  }
  return warnings;
}

std::optional<std::string> transport_in_nccl_log(const NcclLog& log, const Hosts& hosts) {
  std::set<std::string> transports;
  for (const NcclProcess& process : log.processes) transports.insert(process.transport);
  transports.erase(transport::unknown);
  if (hosts.size() < 2 || log.nodes == 1 || transports.empty()) return std::nullopt;
  return join({transports.begin(), transports.end()}, " and ");
}

CollectiveSweep sweep_with_own_worker(fleet::Fleet& fleet, const Placement& placement,
                                      const collective::SweepSpec& spec, Seconds stall_limit) {
  const bool is_mpi = spec.backend == Backend::mpi;
  SweepCourse course{.library = is_mpi ? "MPI" : "NCCL",
                     .through_mpirun = is_mpi,
                     .calls = collective::sweep_calls(spec, total_slots(placement.hosts))};
  for (const collective::GroupSpec& group : spec.groups) {
    course.group_steps.push_back(
        fmt::format("the {} groups' {}", group.name, name_of(group.call.collective)));
  }
  course.group_steps.resize(collective::group_reports(spec), "all groups together");
  Placement logging = placement;
  formats::NcclLogReader nccl_log{"the sweep's output"};
  if (!is_mpi) {
    logging.env.merge(job::nccl_log_environment(placement.env));
    course.read_line = [&](const std::string& line, CollectiveSweep&) { nccl_log.feed(line); };
  }
  const auto gang = fleet::start_worker(fleet, logging, spec.backend, {"sweep", to_text(spec)},
                                        std::max(stall_limit, least_sweep_start_limit));
  CollectiveSweep sweep = watch_sweep(fleet, *gang, placement.hosts, course, stall_limit);
  if (!is_mpi) sweep.transport = transport_in_nccl_log(nccl_log.log(), placement.hosts);
  if (!sweep.transport) return sweep;
  if (sweep.library) *sweep.library += " on " + *sweep.transport;
  if (auto doubt = doubt_about_transport(fleet, placement, course.library, *sweep.transport)) {
    sweep.warnings.push_back(std::move(doubt->warning));
    // NCCL's sweep takes the path that the job will take, whatever that is.
    sweep.missed_fabric = is_mpi && doubt->missed_fabric;
  }
  return sweep;
}

}  // namespace

std::optional<TransportDoubt> doubt_about_transport(fleet::Fleet& fleet, const Placement& placement,
                                                    const std::string& library,
                                                    const std::string& transport) {
  const bool is_mpi = library == "MPI";
  // Emulated hosts have nothing but TCP between them.
  if (is_mpi && fleet::share_a_machine(fleet, placement.hosts)) return std::nullopt;
  if (!contains(transport, "tcp") && !contains(transport, transport::socket)) {
    if (!contains(transport, transport::unknown)) return std::nullopt;
    return TransportDoubt{"it is not known which network " + library + " used between hosts"};
  }
  if (transport == transport::tcpx || formats::declares_tcp(placement.env)) return std::nullopt;
  const bool missed_fabric = has_rdma_device(fleet, placement.hosts.front());
  return TransportDoubt{
      library + " used TCP between hosts, so these figures say nothing of " +
          (missed_fabric ? "their RDMA fabric; " : "any faster fabric; if they have one, ") +
          (is_mpi ? "use the Open MPI of the fabric's vendor" : "run `shakedown preflight`"),
      missed_fabric};
}

BackendChoice choose_backend(fleet::Fleet& fleet, const std::vector<Placement>& placements,
                             Backend asked) {
  if (asked != Backend::auto_) return {asked};
  for (const Placement& placement : placements) {
    if (placement.hosts.size() > 1 && fleet::share_a_machine(fleet, placement.hosts)) {
      return {Backend::mpi, "the hosts are one machine, and have no GPUs of their own"};
    }
    if (const auto why = fleet::why_no_nccl(fleet, placement)) {
      return {Backend::mpi, "NCCL cannot run (" + *why + ")"};
    }
  }
  return {Backend::nccl, "every host has NCCL and a GPU for each slot"};
}

CollectiveSweep measure_collectives(fleet::Fleet& fleet, const Placement& placement,
                                    const collective::SweepSpec& spec, Seconds stall_limit) {
  const BackendChoice choice = choose_backend(fleet, {placement}, spec.backend);
  collective::SweepSpec fitted = spec;
  fitted.backend = choice.backend;
  // The meetings between calls take time too, and a long row must not pass for a stall.
  fitted.jitter_time = std::min(spec.jitter_time, stall_limit / 8);
  std::vector<std::string> warnings = fit_to_backend(fitted);
  warn_of_missing_rows(fitted, total_slots(placement.hosts), warnings);

  const double started_at_s = os::wall_clock_s();
  CollectiveSweep sweep = choice.backend == Backend::nccl_tests
                              ? drive_nccl_tests(fleet, placement, fitted, stall_limit)
                              : sweep_with_own_worker(fleet, placement, fitted, stall_limit);
  sweep.started_at_s = started_at_s;
  sweep.ended_at_s = os::wall_clock_s();
  sweep.placement = placement.name;
  sweep.backend = choice.backend;
  sweep.backend_reason = choice.reason;
  sweep.warnings.insert(sweep.warnings.end(), warnings.begin(), warnings.end());
  count_crossings(sweep.groups, fitted.groups, rank_map_of(placement.hosts));
  if (sweep.failure && !sweep.next_step) sweep.next_step = "check the host named, or leave it out";
  return sweep;
}

// At most: small sizes finish their iterations early.
Seconds expected_sweep_time(const collective::SweepSpec& spec) {
  const std::size_t rows = spec.collectives.size() * spec.sizes_bytes.size() +
                           spec.job_calls.size() + collective::group_reports(spec);
  const auto jitter_rows = static_cast<double>(2 + spec.job_calls.size());
  return Seconds{1} + static_cast<double>(rows) * spec.time_per_size +
         jitter_rows * spec.jitter_time;
}

}  // namespace shakedown::collectives

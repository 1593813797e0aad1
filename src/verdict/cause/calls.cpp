#include "verdict/cause/calls.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "models/pilot_facts.h"
#include "verdict/cause/steps.h"

namespace shakedown::verdict::cause {
namespace {

std::vector<JobCall> calls_in_traces(const Evidence& evidence) {
  std::vector<JobCall> calls;
  if (evidence.profiles.empty() || evidence.profiles.front().traces.empty()) return calls;
  const TraceSummary& trace = evidence.profiles.front().traces.front();
  for (const TracedCollective& traced : trace.collectives) {
    if (!traced.size_bytes || trace.steps == 0) continue;
    JobCall call{
        .collective = traced.collective,
        .size_bytes = *traced.size_bytes,
        .calls_per_step = static_cast<double>(traced.calls) / static_cast<double>(trace.steps)};
    if (traced.group_size) call.ranks = static_cast<int>(*traced.group_size);
    calls.push_back(call);
  }
  return calls;
}

std::optional<double> swept_call_s(const CollectiveSweep& sweep, const models::Transfer& transfer,
                                   double Distribution::*figure) {
  std::map<double, double> times_s;
  for (const CollectiveRow& row : sweep.rows) {
    if (row.collective != transfer.collective) continue;
    times_s[static_cast<double>(row.size_bytes)] = row.time_us.*figure / 1e6;
  }
  if (times_s.empty()) return std::nullopt;
  const auto above = times_s.lower_bound(transfer.size_bytes);
  if (above == times_s.begin()) return above->second;
  const auto& [size_bytes, time_s] = *std::prev(above);
  if (above == times_s.end()) {
    // Only what lies above the smallest call's time grows.
    const double fixed_s = std::min(time_s, times_s.begin()->second);
    return fixed_s + (time_s - fixed_s) * transfer.size_bytes / std::max(1.0, size_bytes);
  }
  return std::lerp(time_s, above->second,
                   (transfer.size_bytes - size_bytes) / (above->first - size_bytes));
}

}  // namespace

StepCalls step_calls(const Evidence& evidence) {
  const CollectiveSweep* sweep = models::sweep_of(evidence, candidate_name);
  const Hosts& hosts = evidence.plan.candidate.hosts;
  int members = static_cast<int>(hosts.size());
  int ranks = total_slots(hosts);
  if (sweep != nullptr && !sweep->rows.empty()) {
    ranks = sweep->rows.front().ranks;
    if (hosts.empty()) members = ranks;
  }
  StepCalls step;
  if (members < 2) return step;
  const bool is_listed = sweep != nullptr && !sweep->job.calls.empty();
  const bool over_mpi =
      is_listed && sweep->backend == Backend::mpi && sweep->job.source == "step replay";
  for (const JobCall& call : is_listed ? sweep->job.calls : calls_in_traces(evidence)) {
    if (!call.calls_per_step || call.ranks.value_or(ranks) < members) continue;
    const auto bytes = static_cast<double>(call.size_bytes);
    step.calls.push_back({over_mpi ? models::mpi_transfer(call.collective, bytes, members, ranks)
                                   : models::Transfer{call.collective, bytes, members},
                          *call.calls_per_step});
  }
  const std::optional<StepTraffic> traffic = step_traffic(evidence, candidate_name);
  if (!step.calls.empty() || !traffic) return step;
  // Over TCP both gloo and MPI ask before they send.
  models::Transfer all{.collective = "all_reduce", .members = members, .handshakes = true};
  all.size_bytes = traffic->job_bytes / all.steps();
  return {{{all}}, true};
}

std::optional<double> swept_time_s(const CollectiveSweep* sweep, const std::vector<StepCall>& calls,
                                   double Distribution::*figure) {
  if (sweep == nullptr || calls.empty()) return std::nullopt;
  double total_s = 0;
  for (const StepCall& call : calls) {
    const std::optional<double> time_s = swept_call_s(*sweep, call.transfer, figure);
    if (!time_s) return std::nullopt;
    total_s += call.count * *time_s;
  }
  return total_s;
}

}  // namespace shakedown::verdict::cause

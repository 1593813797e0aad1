#include "verdict/cause/case.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "models/pilot_facts.h"
#include "verdict/rules.h"

namespace shakedown::verdict::cause {
namespace {

StepShape shape_of_stretch(const Stretch& stretch) {
  std::vector<double> times_s;
  double steps = 0;
  double stepping_s = 0;
  double paused_s = 0;
  std::optional<double> last_end_s;
  for (const StepRecord& record : stretch.records()) {
    const double took_s = record.step_time_s * static_cast<double>(record.steps);
    times_s.push_back(record.step_time_s);
    steps += static_cast<double>(record.steps);
    stepping_s += took_s;
    if (last_end_s && record.timestamp_s && !stretch.run->log.sampled) {
      paused_s += *record.timestamp_s - *last_end_s - took_s;
    }
    last_end_s = record.timestamp_s;
  }
  std::ranges::sort(times_s);
  paused_s = std::max(0.0, paused_s);
  return {(stepping_s + paused_s) / steps, paused_s / steps, nearest_rank(times_s, 10),
          nearest_rank(times_s, 95)};
}

// The candidate's rate over the most demanding of its absolute targets.
double share_of_target(const Verdict& verdict) {
  double share = 1;
  for (const auto& [rate, target] :
       {std::pair(verdict.tokens_per_s, verdict.policy.min_tokens_per_s),
        std::pair(verdict.samples_per_s, verdict.policy.min_samples_per_s)}) {
    if (rate && target) share = std::min(share, rate->value / *target);
  }
  return share;
}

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

std::optional<StepShape> step_shape(const Evidence& evidence, const std::string& placement) {
  std::vector<StepShape> shapes;
  for (const Stretch& stretch : repetitions_in(compared_runs(evidence), evidence.plan.policy)) {
    if (stretch.run->placement == placement && !stretch.empty()) {
      shapes.push_back(shape_of_stretch(stretch));
    }
  }
  if (shapes.empty()) return std::nullopt;
  const auto median_of = [&](double StepShape::*figure) {
    std::ranges::sort(shapes, {}, figure);
    return (shapes[(shapes.size() - 1) / 2].*figure + shapes[shapes.size() / 2].*figure) / 2;
  };
  return StepShape{median_of(&StepShape::mean_s), median_of(&StepShape::pause_s),
                   median_of(&StepShape::fast_s), median_of(&StepShape::p95_s)};
}

std::optional<StepTraffic> step_traffic(const Evidence& evidence, const std::string& placement) {
  std::map<std::pair<std::string, std::string>, double> by_direction;
  double steps = 0;
  double storage_bytes = 0;
  Flow all;
  Flow crossing;
  for (const JobRun& run : evidence.runs) {
    if (run.placement != placement || !run.traffic) continue;
    for (const StepRecord& record : run.log.records) steps += static_cast<double>(record.steps);
    for (const Flow& flow : run.traffic->flows) {
      if (flow.purpose == "storage") storage_bytes += static_cast<double>(flow.bytes);
      if (flow.purpose != "job") continue;
      all.bytes += flow.bytes;
      all.retransmitted_bytes += flow.retransmitted_bytes;
      if (!flow.from || !flow.to || flow.from == flow.to) continue;
      crossing.bytes += flow.bytes;
      crossing.retransmitted_bytes += flow.retransmitted_bytes;
      by_direction[{*flow.from, *flow.to}] += static_cast<double>(flow.bytes);
    }
  }
  if (steps == 0 || all.bytes == 0) return std::nullopt;
  const Flow& exposed = crossing.bytes > 0 ? crossing : all;
  const auto again = static_cast<double>(exposed.retransmitted_bytes);
  StepTraffic traffic{
      .crossing_share = static_cast<double>(crossing.bytes) / static_cast<double>(all.bytes),
      .retransmitted_share = again / static_cast<double>(exposed.bytes),
      .retransmitted_bytes = again / steps,
      .job_bytes = static_cast<double>(all.bytes) / steps,
      .storage_bytes = storage_bytes / steps};
  for (const auto& [direction, bytes] : by_direction) {
    traffic.crossing_bytes = std::max(traffic.crossing_bytes, bytes / steps);
  }
  return traffic;
}

void add_step_calls(Case& given) {
  const Evidence& evidence = given.evidence;
  const CollectiveSweep* sweep = models::sweep_of(evidence, candidate_name);
  const Hosts& hosts = evidence.plan.candidate.hosts;
  int members = static_cast<int>(hosts.size());
  int ranks = total_slots(hosts);
  if (sweep != nullptr && !sweep->rows.empty()) {
    ranks = sweep->rows.front().ranks;
    if (hosts.empty()) members = ranks;
  }
  if (members < 2) return;
  const bool is_listed = sweep != nullptr && !sweep->job.calls.empty();
  const bool over_mpi =
      is_listed && sweep->backend == Backend::mpi && sweep->job.source == "step replay";
  for (const JobCall& call : is_listed ? sweep->job.calls : calls_in_traces(evidence)) {
    if (!call.calls_per_step || call.ranks.value_or(ranks) < members) continue;
    const auto bytes = static_cast<double>(call.size_bytes);
    given.calls.push_back({over_mpi ? models::mpi_transfer(call.collective, bytes, members, ranks)
                                    : models::Transfer{call.collective, bytes, members},
                           *call.calls_per_step});
  }
  if (!given.calls.empty() || !given.candidate.traffic) return;
  // Over TCP both gloo and MPI ask before they send.
  models::Transfer all{.collective = "all_reduce", .members = members, .handshakes = true};
  all.size_bytes = given.candidate.traffic->job_bytes / all.steps();
  given.calls = {{all}};
  given.calls_are_assumed = true;
}

Side side_of(const Evidence& evidence, const Placement& placement, const std::string& name) {
  const auto storage = std::ranges::find(evidence.storage, name, &StorageResult::placement);
  return {placement, step_shape(evidence, name), step_traffic(evidence, name),
          storage == evidence.storage.end() ? nullptr : &*storage};
}

}  // namespace

std::optional<LostTime> lost_time(const Evidence& evidence, const Verdict& verdict) {
  const std::optional<StepShape> candidate = step_shape(evidence, candidate_name);
  if (!candidate) return std::nullopt;
  const double ratio = verdict.baseline ? verdict.throughput_ratio.value_or(Estimate{1}).value
                                        : share_of_target(verdict);
  const double p95_ratio = verdict.p95_ratio.value_or(Estimate{1}).value;
  const double mean_s = candidate->mean_s * (1 - ratio);
  const double p95_s = candidate->p95_s * (1 - 1 / p95_ratio);
  const bool is_slow = ratio < (verdict.baseline ? verdict.policy.min_throughput_ratio : 1);
  const bool has_tail = p95_ratio > verdict.policy.max_p95_ratio;
  if (has_tail && p95_s > 2 * mean_s) return LostTime{p95_s, true};
  if ((is_slow || has_tail) && mean_s > 0) return LostTime{mean_s};
  return std::nullopt;
}

std::optional<double> Case::swept_s(const CollectiveSweep* sweep,
                                    double Distribution::*figure) const {
  if (sweep == nullptr || calls.empty()) return std::nullopt;
  double total_s = 0;
  for (const StepCall& call : calls) {
    const std::optional<double> time_s = swept_call_s(*sweep, call.transfer, figure);
    if (!time_s) return std::nullopt;
    total_s += call.count * *time_s;
  }
  return total_s;
}

std::optional<double> Case::swept_s(const std::string& placement,
                                    double Distribution::*figure) const {
  return swept_s(models::sweep_of(evidence, placement), figure);
}

std::optional<double> Case::stalled_s() const {
  if (!candidate.steps) return std::nullopt;
  const auto above_fastest_s = [&](const StepShape& shape) {
    return (at_p95 ? shape.p95_s : shape.mean_s - shape.pause_s) - shape.fast_s;
  };
  const double usual_s = above_fastest_s(baseline.steps.value_or(StepShape{}));
  return std::max(0.0, above_fastest_s(*candidate.steps) - usual_s);
}

Case case_of(const Evidence& evidence, bool at_p95) {
  const PilotPlan& plan = evidence.plan;
  Case given{.evidence = evidence,
             .baseline = plan.baseline ? side_of(evidence, *plan.baseline, baseline_name) : Side{},
             .candidate = side_of(evidence, plan.candidate, candidate_name),
             .at_p95 = at_p95,
             .storage_runs = std::ranges::any_of(evidence.storage, &StorageResult::during_job)};
  add_step_calls(given);
  if (plan.baseline) add_link(given, given.baseline);
  add_link(given, given.candidate);
  return given;
}

}  // namespace shakedown::verdict::cause

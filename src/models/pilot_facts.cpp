#include "models/pilot_facts.h"

#include <algorithm>
#include <set>
#include <vector>

namespace shakedown::models {

const CollectiveSweep* sweep_of(const Evidence& evidence, const std::string& placement) {
  const auto sweep = std::ranges::find(evidence.sweeps, placement, &CollectiveSweep::placement);
  return sweep == evidence.sweeps.end() || sweep->missed_fabric ? nullptr : &*sweep;
}

std::optional<ZoneLink> measured_zone_link(const Evidence& evidence) {
  if (!evidence.net) return std::nullopt;
  std::set<std::string> zones;
  for (const Host& host : evidence.plan.candidate.hosts) zones.insert(host.zone.value_or(""));
  std::optional<ZoneLink> slowest;
  for (const Link& link : evidence.net->zone_pairs) {
    if (link.from == link.to || !zones.contains(link.from) || !zones.contains(link.to)) continue;
    if (!link.rtt_us || link.throughput_bits_per_s.value_or(0) <= 0) return std::nullopt;
    const ZoneLink here{link.rtt_us->median / 1e6, *link.throughput_bits_per_s / 8};
    const ZoneLink other = slowest.value_or(here);
    slowest = {std::max(here.rtt_s, other.rtt_s), std::min(here.bytes_per_s, other.bytes_per_s)};
  }
  return slowest;
}

std::optional<double> measured_socket_bytes_per_s(const Evidence& evidence, const Fabric& fabric) {
  if (!evidence.net) return std::nullopt;
  std::optional<double> slowest;
  for (const Link& link : evidence.net->zone_pairs) {
    const double rate = link.throughput_bits_per_s.value_or(0) / 8;
    if (link.from == link.to && rate > 0) slowest = std::min(slowest.value_or(rate), rate);
  }
  return slowest && *slowest * 2 < fabric.bytes_per_s ? slowest : std::nullopt;
}

std::optional<SweepFit> fit_of_one_zone(const Evidence& evidence) {
  for (const std::string& name : {baseline_name, candidate_name}) {
    const CollectiveSweep* sweep = sweep_of(evidence, name);
    if (sweep != nullptr && zones_in(sweep->ranks) == 1) return fit_sweep(*sweep);
  }
  return std::nullopt;
}

std::optional<MeasuredStep> measured_step(const Evidence& evidence, const std::string& placement) {
  MeasuredStep measured;
  std::vector<double> medians_s;
  for (const JobRun& run : evidence.runs) {
    if (run.placement != placement || !run.log.failures.empty()) continue;
    std::vector<double> times_s;
    for (std::size_t at = run.warmup_records; at < run.log.records.size(); ++at) {
      times_s.push_back(run.log.records[at].step_time_s);
    }
    const std::optional<Distribution> times = distribution_of(times_s);
    if (!times) continue;
    medians_s.push_back(times->median);
    measured = {.hosts = hosts_in(run.ranks),
                .zones = zones_in(run.ranks),
                .ranks = static_cast<int>(run.ranks.size()),
                .tokens = run.log.records.back().tokens,
                .settings = run.log.settings};
  }
  const std::optional<Distribution> medians = distribution_of(medians_s);
  if (!medians || measured.hosts == 0) return std::nullopt;
  measured.step_s = medians->median;
  measured.runs_s = {medians->min, medians->max};
  return measured;
}

std::optional<double> measured_checkpoint_pause_s(const Evidence& evidence, int every) {
  std::vector<double> pauses_s;
  for (const JobRun& run : evidence.runs) {
    if (run.placement != candidate_name) continue;
    for (std::size_t at = 1; at < run.log.records.size(); ++at) {
      const StepRecord& before = run.log.records[at - 1];
      const StepRecord& after = run.log.records[at];
      if (before.step % every != 0 || !before.timestamp_s || !after.timestamp_s) continue;
      pauses_s.push_back(*after.timestamp_s - *before.timestamp_s - after.step_time_s);
    }
  }
  const std::optional<Distribution> pauses = distribution_of(pauses_s);
  return pauses && pauses->median > 0 ? std::optional(pauses->median) : std::nullopt;
}

StepAnchor anchor_of(const Evidence& evidence, const MeasuredStep& pilot, int hosts,
                     const Workload& work, const Fabric& fabric) {
  StepAnchor anchor{{work, fabric, pilot.zones}, pilot.step_s, pilot.runs_s};
  anchor.growth = 1.0 * hosts / pilot.hosts;
  const std::optional<ZoneLink> link = measured_zone_link(evidence);
  // Sockets in a zone are no slower than between zones.
  anchor.setting.socket_bytes_per_s =
      std::max(measured_socket_bytes_per_s(evidence, fabric).value_or(assumed_socket_bytes_per_s),
               link.value_or(ZoneLink{}).bytes_per_s);
  if (pilot.zones == 1) return anchor;
  anchor.setting.link = link;
  const std::optional<MeasuredStep> baseline = measured_step(evidence, baseline_name);
  if (baseline && baseline->zones == 1) anchor.one_zone_step_s = baseline->step_s;
  return anchor;
}

std::optional<Outlook> modelled_speedup(const Evidence& evidence, const std::string& placement,
                                        int hosts, int zones) {
  const std::optional<MeasuredStep> pilot = measured_step(evidence, placement);
  const std::optional<SweepFit> fit = fit_of_one_zone(evidence);
  const CollectiveSweep* sweep = sweep_of(evidence, placement);
  if (!pilot || !fit || sweep == nullptr || sweep->job.calls.empty()) return std::nullopt;
  const auto work_on = [&](int count) {
    Workload work{pilot->step_s};
    for (const JobCall& call : sweep->job.calls) {
      const auto bytes = static_cast<double>(call.size_bytes);
      const Transfer transfer =
          sweep->backend == Backend::mpi
              ? mpi_transfer(call.collective, bytes, count, pilot->ranks / pilot->hosts * count)
              : Transfer{call.collective, bytes, count};
      // A command's calls are taken to hide nothing behind its computing, which errs slow.
      work.traffic.push_back({Dimension::data, transfer, call.calls_per_step.value_or(1)});
    }
    return work;
  };
  const StepAnchor anchor = anchor_of(evidence, *pilot, hosts, work_on(pilot->hosts), fit->fabric);
  if ((zones > 1) != (pilot->zones > 1) || (zones > 1 && !anchor.setting.link)) return std::nullopt;
  StepSetting setting = anchor.setting;
  setting.work = work_on(hosts);
  setting.zones = zones;
  Worksheet unused;
  const Outlook step_s = plan_step({.setting = setting, .anchor = anchor}, unused);
  const double work = pilot->step_s * anchor.growth;
  return Outlook{work / step_s.value, work / step_s.high, work / step_s.low};
}

std::optional<MeasuredRestart> drilled_restart(const Evidence& evidence) {
  std::optional<MeasuredRestart> restart;
  for (const DrillResult& drill : evidence.drills) {
    if (drill.placement != candidate_name) continue;
    restart.reset();
    if (drill.outcome != DrillOutcome::recovered || !drill.total_s) continue;
    restart = {*drill.total_s - drill.recover_s.value_or(0) - drill.prepare_s.value_or(0),
               drill.prepare_s, drill.resumed_from_checkpoint == true};
  }
  return restart;
}

}  // namespace shakedown::models

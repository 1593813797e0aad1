#include "models/scaling.h"

#include <algorithm>

#include "models/pilot_facts.h"
#include "models/step.h"

namespace shakedown::models {
namespace {

// A command's calls are taken to hide nothing behind its computing, which errs slow.
Workload swept_workload(const CollectiveSweep& sweep, const MeasuredStep& pilot, int hosts) {
  Workload work{pilot.step_s};
  for (const JobCall& call : sweep.job.calls) {
    const auto bytes = static_cast<double>(call.size_bytes);
    const Transfer transfer =
        sweep.backend == Backend::mpi
            ? mpi_transfer(call.collective, bytes, hosts, pilot.ranks / pilot.hosts * hosts)
            : Transfer{call.collective, bytes, hosts};
    work.traffic.push_back({Dimension::data, transfer, call.calls_per_step.value_or(1)});
  }
  return work;
}

}  // namespace

std::optional<Speedup> modelled_speedup(const Evidence& evidence, const std::string& placement,
                                        int hosts, int zones) {
  const std::optional<MeasuredStep> pilot = measured_step(evidence, placement);
  const std::optional<SweepFit> fit = fit_of_one_zone(evidence);
  const CollectiveSweep* sweep = sweep_of(evidence, placement);
  if (!pilot || !fit || sweep == nullptr || sweep->job.calls.empty()) return std::nullopt;
  const std::optional<ZoneLink> link = measured_zone_link(evidence);
  if ((zones > 1) != (pilot->zones > 1) || (zones > 1 && !link)) return std::nullopt;
  const auto setting_on = [&](int count, int zone_count) {
    return StepSetting{swept_workload(*sweep, *pilot, count),
                       fit->fabric,
                       zone_count,
                       Dimension::data,
                       zone_count > 1 ? link : std::nullopt,
                       piloted_socket_bytes_per_s(evidence, fit->fabric)};
  };
  StepAnchor anchor{.setting = setting_on(pilot->hosts, pilot->zones),
                    .step_s = pilot->step_s,
                    .runs_s = pilot->runs_s,
                    .growth = 1.0 * hosts / pilot->hosts};
  const std::optional<MeasuredStep> baseline = measured_step(evidence, baseline_name);
  if (zones > 1 && baseline && baseline->zones == 1) anchor.one_zone_step_s = baseline->step_s;
  // With this much work in a step, the rate comes out as a multiple of the pilot's.
  Worksheet sheet;
  plan_step({.setting = setting_on(hosts, zones),
             .anchor = anchor,
             .tokens_per_step = pilot->step_s * anchor.growth},
            sheet);
  const Figure& rate = *std::ranges::find(sheet.results, "tokens_per_s", &Figure::key);
  return Speedup{rate.value.value(), rate.range.value()};
}

}  // namespace shakedown::models

#include "stages/all/climb.h"

#include <algorithm>

#include "stages/all/pulse.h"
#include "stages/monitor/stage.h"

namespace shakedown::stages {
namespace {

std::optional<Gate> run_metered(const stage::Stage& stage, const Arrangement& arrangement,
                                const stage::Context& context, fleet::Fleet& fleet,
                                RunDirectory& directory) {
  const Hosts hosts = context.placements.hosts();
  if (!stage.watching.traffic || zones_of(hosts).size() < 2) {
    return stage.run(context, fleet, directory);
  }
  traffic::TrafficWatch watch{fleet, hosts};
  std::optional<Gate> gate = stage.run(context, fleet, directory);
  if (auto traffic = watch.finish(arrangement.peers)) {
    for (Flow& flow : traffic->flows) {
      if (flow.purpose == "job") flow.purpose = "probes";
    }
    directory.add(StageTraffic{stage.name, *traffic});
  }
  return gate;
}

void tell_of_stage(const stage::Stage& current, const Arrangement& arrangement,
                   const stage::Context& context, PulseWriter& pulse) {
  std::vector<std::string> names;
  std::optional<Seconds> time{0};
  for (const stage::Stage& stage : arrangement.stages) {
    if (&stage < &current || why_skipped(stage, context)) continue;
    names.push_back(stage.name);
    const std::optional<Seconds> own = stage.preview ? stage.preview(context).time : std::nullopt;
    time = time && own ? std::optional(*time + *own) : std::nullopt;
  }
  pulse.enter(std::move(names), time);
}

std::optional<Gate> first_gate(const Arrangement& arrangement, const stage::Context& context,
                               RunDirectory& directory) {
  const Evidence& evidence = directory.evidence();
  PulseWriter pulse{directory.path()};
  std::optional<fleet::Fleet> fleet;
  for (const stage::Stage& stage : arrangement.stages) {
    if (std::ranges::count(evidence.skipped, stage.name, &SkippedStage::stage) > 0) continue;
    if (const auto why = why_skipped(stage, context)) {
      directory.add(SkippedStage{stage.name, *why});
      continue;
    }
    if (stage.is_finished(context, evidence)) continue;
    if (auto gate = stage.gate_before ? stage.gate_before(evidence) : std::nullopt) return gate;
    tell_of_stage(stage, arrangement, context, pulse);
    try {
      if (!fleet) {
        fleet.emplace(arrangement.launcher, context.placements.hosts(), arrangement.fleet_options);
      }
    } catch (const Error& error) {
      return stage::gate_from(stage.name, error);
    }
    const auto run = [&] { return run_metered(stage, arrangement, context, *fleet, directory); };
    if (auto gate =
            monitor::run_monitored(stage.name, context, *fleet, directory, run, stage.watching)) {
      return gate;
    }
  }
  return std::nullopt;
}

}  // namespace

void climb(const Arrangement& arrangement, const stage::Context& context, RunDirectory& directory) {
  if (const auto gate = first_gate(arrangement, context, directory)) directory.add(*gate);
}

}  // namespace shakedown::stages

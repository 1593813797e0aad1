#include "stages/net/stage.h"

#include <algorithm>

#include "core/text.h"
#include "fleet/all_hosts.h"
#include "fleet/cluster_options.h"
#include "fleet/host_pool.h"
#include "options/command.h"
#include "stages/net/host/probe.h"
#include "stages/net/measure.h"
#include "stages/net/notes.h"
#include "stages/net/plan.h"
#include "stages/net/tables.h"

namespace shakedown::net {
namespace {

std::optional<std::string> why_net_is_skipped(const stage::Context& context) {
  if (context.placements.hosts().size() < 2) return "there is only one host";
  return std::nullopt;
}

bool net_is_finished(const stage::Context&, const Evidence& evidence) {
  return evidence.net.has_value();
}

// Hosts on one machine differ only by zone, so there the least that covers every zone pair will do.
NetOptions net_options_of(const stage::Context& context, bool share_a_machine) {
  NetOptions options = context.options.or_default<NetOptions>();
  if (share_a_machine && !options.budget && !options.most_rounds) options.budget = options.duration;
  return options;
}

std::optional<Gate> run_net_stage(const stage::Context& context, fleet::Fleet& fleet,
                                  RunDirectory& directory) {
  NetResult result;
  try {
    const Hosts hosts = context.placements.hosts();
    auto paths = context.placements.candidate.paths;
    if (const auto& baseline = context.placements.baseline)
      paths.insert(baseline->paths.begin(), baseline->paths.end());
    const NetOptions options = net_options_of(context, fleet::share_a_machine(fleet, hosts));
    result = measure_net(fleet, hosts, options, paths);
  } catch (const Error& error) {
    return stage::gate_from("net", error);
  }
  directory.add(result);
  return std::nullopt;
}

double most_net_bytes(const stage::Context& context) {
  const Hosts hosts = context.placements.hosts();
  const NetPlan plan(hosts, context.options.or_default<NetOptions>(), fleet::inside_lab());
  double bytes = 0;
  const auto add = [&](const NetSteps& steps) {
    for (const NetStep& step : steps) {
      const auto& spec = step.batch.spec;
      const auto crossing = std::ranges::count_if(step.batch.directions, [&](const auto& way) {
        return hosts[way.from].zone != hosts[way.to].zone;
      });
      if (spec.streams == 0) continue;
      bytes += static_cast<double>(crossing) * (spec.duration_s + shortest_stream_warm_up.count()) *
               most_sent_bytes_per_s(context, spec.streams);
    }
  };
  add(plan.opening());
  const std::size_t alone = plan.pairs_alone_in(plan.budget() / plan.rounds());
  for (int round = 0; round < plan.rounds(); ++round) add(plan.round(round, alone));
  add(plan.closing());
  return bytes;
}

stage::Preview preview_net_stage(const stage::Context& context) {
  const Hosts hosts = context.placements.hosts();
  const bool in_lab = fleet::inside_lab();
  return {.work = "links between " + counted(hosts.size(), "host"),
          .time = expected_net_time(hosts, net_options_of(context, in_lab), in_lab),
          .probes_bytes = most_net_bytes(context)};
}

agent::Tasks probe_tasks() {
  return {{"probe_listen", probe_listen},
          {"probe_accept", probe_accept},
          {"probe_connect", probe_connect},
          {"probe_receive", probe_receive},
          {"probe_send", probe_send}};
}

Answer<NetResult> answer_net(const Arguments& arguments) {
  // Unlike a recipe, the command measures all that it can unless told otherwise.
  NetOptions options{.large = true, .duplex = true, .budget = default_net_budget};
  read_flags(settings_of(options), arguments);
  const Hosts hosts = fleet::hosts_from(arguments);
  if (hosts.size() < 2) {
    throw bad_input({arguments.find("--hosts").value_or("--hosts")},
                    "there is only one host, and a link has two ends", "list at least two hosts");
  }
  fleet::Fleet fleet = fleet::start_fleet(arguments, hosts);
  const NetResult result = measure_net(fleet, hosts, options);
  Blocks shown;
  if (result.slow_host_search) shown.emplace_back(Lines{slow_host_sentences(result)});
  for (const TitledTable& each : net_tables(result)) {
    shown.insert(shown.end(), {Subheading{each.title}, each.table});
  }
  shown.emplace_back(Lines{net_notes(result)});
  return {result, shown, result.warnings};
}

Command net_command() {
  return {.name = "net",
          .summary = "Measure round trips and throughput between all hosts",
          .example = "net --hosts hosts.txt --stages rtt,throughput --duration 5s",
          .options = fleet::with_cluster_options(flags_of<NetOptions>()),
          .answer = answer_net};
}

}  // namespace

stage::Stage net_stage() {
  return {.name = "net",
          .read_options = stage::read_settings<NetOptions>,
          .why_idle = why_net_is_skipped,
          .is_finished = net_is_finished,
          .run = run_net_stage,
          .preview = preview_net_stage,
          .watching = {.quietly = true},
          .section = network_section,
          .command = net_command,
          .host_tasks = probe_tasks};
}

}  // namespace shakedown::net

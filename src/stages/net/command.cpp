#include "options/command.h"

#include "fleet/cluster_options.h"
#include "stages/net/measure.h"
#include "stages/net/notes.h"
#include "stages/net/stage.h"
#include "stages/net/tables.h"

namespace shakedown::net {
namespace {

// Unlike a recipe, the command measures all that it can unless told otherwise.
NetOptions net_options_from(const Arguments& arguments) {
  NetOptions options{.large = true, .duplex = true, .budget = default_net_budget};
  read_flags(settings_of(options), arguments);
  return options;
}

Answer<NetResult> answer_net(const Arguments& arguments) {
  const NetOptions options = net_options_from(arguments);
  const Hosts hosts = fleet::hosts_from(arguments);
  if (hosts.size() < 2) {
    throw bad_input({arguments.find("--hosts").value_or("--hosts")},
                    "there is only one host, and a link has two ends", "list at least two hosts");
  }
  fleet::Fleet fleet = fleet::start_fleet(arguments, hosts);
  const NetResult result = measure_net(fleet, hosts, options);
  Blocks shown;
  for (const TitledTable& each : net_tables(result)) {
    shown.insert(shown.end(), {Subheading{each.title}, each.table});
  }
  shown.emplace_back(Lines{net_notes(result)});
  return {result, shown, result.warnings};
}

}  // namespace

Command net_command() {
  return {.name = "net",
          .summary = "Measure round trips and throughput between all hosts",
          .example = "net --hosts hosts.txt --stages rtt,throughput --duration 5s",
          .options = fleet::with_cluster_options(flags_of<NetOptions>()),
          .answer = answer_net};
}

}  // namespace shakedown::net

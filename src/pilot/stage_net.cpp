#include "core/text.h"
#include "fleet/all_hosts.h"
#include "os/files.h"
#include "pilot/stage.h"
#include "stages/net/choices.h"
#include "stages/net/measure.h"

namespace shakedown::pilot {
namespace {

std::optional<std::string> why_net_is_skipped(const Setup& setup) {
  if (!setup.recipe.net) return "the recipe turns it off";
  if (setup.placements.hosts().size() < 2) return "there is only one host";
  return std::nullopt;
}

bool net_is_finished(const Setup&, const Evidence& evidence) { return evidence.net.has_value(); }

// Hosts on one machine differ only by zone, so there the least that covers every zone pair will do.
net::NetOptions net_options_of(const Setup& setup, bool share_a_machine) {
  net::NetOptions options = setup.recipe.net.value();
  if (share_a_machine && !options.budget && !options.most_rounds) options.budget = options.duration;
  return options;
}

std::optional<Gate> run_net_stage(const Setup& setup, fleet::Fleet& fleet,
                                  RunDirectory& directory) {
  NetResult result;
  try {
    const Hosts hosts = setup.placements.hosts();
    auto paths = setup.placements.candidate.paths;
    if (const auto& baseline = setup.placements.baseline)
      paths.insert(baseline->paths.begin(), baseline->paths.end());
    result = net::measure_net(fleet, hosts,
                              net_options_of(setup, fleet::share_a_machine(fleet, hosts)), paths);
  } catch (const Error& error) {
    return gate_from("net", error);
  }
  directory.add(result);
  return std::nullopt;
}

StagePreview preview_net_stage(const Setup& setup) {
  const Hosts hosts = setup.placements.hosts();
  const bool in_lab = os::environment_value("SHAKEDOWN_LAB_HOSTS").has_value();
  return {.work = "links between " + counted(hosts.size(), "host"),
          .time = net::expected_net_time(hosts, net_options_of(setup, in_lab), in_lab)};
}

}  // namespace

Stage net_stage() {
  return {"net", why_net_is_skipped, net_is_finished, run_net_stage, preview_net_stage};
}

}  // namespace shakedown::pilot

#include "pilot/demo.h"

#include <fmt/format.h>

#include "core/embedded.h"
#include "lab/lab.h"
#include "os/progress.h"
#include "pilot/drill_permit.h"

namespace shakedown::pilot {
namespace {

Recipe demo_recipe() {
  const std::string file = "examples/lab/pilot.toml";
  return parse_recipe(file, embedded_file(file));
}

os::Path new_demo_folder() {
  for (int number = 1;; ++number) {
    os::Path folder = number == 1 ? "shakedown-demo" : fmt::format("shakedown-demo-{}", number);
    std::error_code error;
    // Making it is the claim, so two demos at once get a folder each.
    if (std::filesystem::create_directory(folder, error)) return folder;
    if (error && error != std::errc::file_exists) {
      throw could_not_run(fmt::format("cannot make {}: {}", folder.string(), error.message()),
                          "name a writable folder with --out");
    }
  }
}

PilotResult run_demo_on_loopback(const os::Path& out, const std::string& why_no_lab) {
  Recipe recipe = demo_recipe();
  recipe.cluster.launcher = {"local"};
  fleet::HostPool pool{.source = "this machine"};
  for (const std::string& name : expand_host_list("a[1-4],b[1-4]")) {
    pool.hosts.push_back({.name = name, .zone = name.substr(0, 1), .address = "127.0.0.1"});
  }
  // The drill ends only the demo's own processes.
  recipe.drill.value().production = false;
  Setup setup = set_up(recipe, pool);
  setup.drill_confirmation = drill_victims(setup);
  settle_drill(setup);
  setup.plan.warnings.push_back(
      "both placements run on loopback, with nothing between the zones, because no lab can start "
      "here: " +
      why_no_lab);
  return run_pilot(setup, out, true);
}

}  // namespace

PilotResult run_demo(const std::optional<os::Path>& out, bool resume) {
  const os::Path folder = std::filesystem::absolute(out ? *out : new_demo_folder());
  if (!resume) require_room_for_run(folder);
  if (const std::optional<std::string> why = lab::why_unavailable()) {
    return run_demo_on_loopback(folder, *why);
  }
  // Far enough apart for three runs to decide, even on a busy laptop.
  const lab::LabSpec spec{.delay = Seconds{3e-3}};
  os::progress::note(fmt::format(
      "demo: two emulated zones, {} and {} apart. Can a job that needs 4 hosts run on 2 + 2?",
      format_duration(spec.delay), format_bandwidth(spec.rate)));
  const int code =
      lab::run(spec, {os::own_executable().string(), demo_in_lab_name, folder.string()});
  if (code != 0) {
    throw could_not_run(fmt::format("the demo's pilot ended with code {}", code),
                        "see the message above");
  }
  return result_in(folder);
}

void run_demo_in_lab(const os::Path& out) {
  run_pilot(set_up(demo_recipe(), fleet::find_host_pool(std::nullopt)), out, true);
}

}  // namespace shakedown::pilot

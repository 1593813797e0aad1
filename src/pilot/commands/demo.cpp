#include <fmt/format.h>

#include "core/embedded.h"
#include "lab/lab.h"
#include "os/progress.h"
#include "pilot/commands.h"
#include "pilot/drill.h"
#include "pilot/pilot.h"

namespace shakedown::pilot {
namespace {

// The internal command by which the demo comes back to itself inside its lab.
const std::string demo_in_lab_name = "demo-in-lab";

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
  setup.drill_confirmation = drill_permit(setup).victims();
  settle_drill(setup);
  setup.plan.warnings.push_back(
      "both placements run on loopback, with nothing between the zones, because no lab can start "
      "here: " +
      why_no_lab);
  return run_pilot(setup, out, true);
}

// Pilots the built-in recipe in a lab of its own, or on loopback where there can be no lab.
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

Answer<report::JudgedPilot> answer_demo(const Arguments& arguments) {
  if (arguments.has("--resume") && !arguments.has("--out")) {
    throw bad_input({"--resume"}, "no demo is named", "add --out shakedown-demo");
  }
  auto answer = run_demo(arguments.find("--out"), arguments.has("--resume")).answer();
  answer.exit = ExitCode::done;
  return answer;
}

// The demo itself answers, once the lab has ended.
Answer<report::JudgedPilot> answer_demo_in_lab(const Arguments& arguments) {
  const Setup setup = set_up(demo_recipe(), fleet::find_host_pool(std::nullopt));
  return {run_pilot(setup, arguments.text("DIR"), true).judged};
}

}  // namespace

Command demo_command() {
  return {.name = "demo",
          .summary = "Run a whole pilot in two emulated zones on this machine",
          .example = "demo",
          .options = {{.name = "--out",
                       .value = "DIR",
                       .help = "A new folder for the records and the report (default: "
                               "shakedown-demo, numbered if taken)"},
                      {.name = "--resume", .help = "Go on with the demo in DIR"}},
          .answer = answer_demo};
}

Command demo_in_lab_command() {
  return {.name = demo_in_lab_name,
          .summary = "The part of the demo that runs inside its lab",
          .example = demo_in_lab_name + " shakedown-demo",
          .options = {{.name = "DIR", .help = "The run directory", .required = true}},
          .answer = answer_demo_in_lab,
          .internal = true};
}

}  // namespace shakedown::pilot

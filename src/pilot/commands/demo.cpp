#include <fmt/format.h>

#include "core/embedded.h"
#include "core/text.h"
#include "lab/lab.h"
#include "os/process.h"
#include "os/progress.h"
#include "pilot/commands.h"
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
  setup.permit.confirm(setup.permit.victims());
  setup.plan.drill = true;
  setup.plan.warnings.push_back(
      "both placements run on loopback, with nothing between the zones, because no lab can start "
      "here: " +
      why_no_lab);
  return run_pilot(setup, out, true);
}

PilotResult run_demo_in_lab(const os::Path& folder) {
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

// One more command of the demo, in a lab of its own.
struct Scene {
  std::string title;
  // As it would be typed in the demo's folder.
  std::string command;
  std::string output;
};
SHAKEDOWN_FIELDS(Scene, title, command, output)

struct DemoAnswer {
  Flat<report::JudgedPilot> pilot;
  std::vector<Scene> scenes;
};
SHAKEDOWN_FIELDS(DemoAnswer, pilot, scenes)

Scene play_scene(const os::Path& folder, const std::string& title, const std::string& command) {
  os::progress::note("demo: " + title);
  std::vector<std::string> words = shell_words(command);
  words[0] = os::own_executable();
  const os::Finished done = os::run({.argv = words, .directory = folder}, Seconds{600});
  return {title, command, done.output.empty() ? done.errors : done.output};
}

std::vector<Scene> play_scenes(const os::Path& folder) {
  const bool has_begun = is_run_directory(folder / "accept");
  std::vector<Scene> scenes = {play_scene(
      folder, "A cluster in which one host's link is slow",
      std::string(
          "shakedown lab --zones 1 --host-rate 200Mbit --slow-host a3:100Mbit -- shakedown accept "
          "--accelerators 0 --network 200Mbit --level quick --out accept") +
          (has_begun ? " --resume" : ""))};
  if (!os::find_program("python3")) {
    os::progress::warn("the demo leaves out its hanging job, which needs python3");
    return scenes;
  }
  os::write_file_atomically(folder / "stuck.py", embedded_file("examples/lab/stuck.py"));
  scenes.push_back(play_scene(folder, "A job in which one rank hangs",
                              "shakedown lab --zones 1 -- shakedown supervise --hang-limit 3s "
                              "--out hang -- python3 stuck.py"));
  return scenes;
}

Answer<DemoAnswer> answer_demo(const Arguments& arguments) {
  if (arguments.has("--resume") && !arguments.has("--out")) {
    throw bad_input({"--resume"}, "no demo is named", "add --out shakedown-demo");
  }
  const os::Path folder = std::filesystem::absolute(
      arguments.has("--out") ? os::Path(arguments.text("--out")) : new_demo_folder());
  if (!arguments.has("--resume")) require_room_for_run(folder);
  const std::optional<std::string> why_no_lab = lab::why_unavailable();
  const auto pilot =
      (why_no_lab ? run_demo_on_loopback(folder, *why_no_lab) : run_demo_in_lab(folder)).answer();
  Answer<DemoAnswer> answer{{.pilot = {pilot.record}}, pilot.shown, pilot.warnings};
  if (!why_no_lab) answer.record.scenes = play_scenes(folder);
  for (const Scene& scene : answer.record.scenes) {
    answer.shown.insert(answer.shown.end(),
                        {Subheading{"== " + scene.title}, Lines{{"$ " + scene.command}},
                         Preformatted{scene.output}});
  }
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
          .summary = "Show a pilot, a bad host and a hang, on emulated hosts",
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

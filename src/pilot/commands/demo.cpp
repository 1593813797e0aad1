#include "pilot/demo.h"

#include "pilot/commands.h"
#include "pilot/reply.h"

namespace shakedown::pilot {

Command demo_command() {
  return {.name = "demo",
          .summary = "Run a whole pilot in two emulated zones on this machine",
          .example = "demo",
          .options = {{.name = "--out",
                       .value = "DIR",
                       .help = "A new folder for the records and the report (default: "
                               "shakedown-demo, numbered if taken)"},
                      {.name = "--resume", .help = "Go on with the demo in DIR"}},
          .answer = [](const Arguments& arguments) {
            if (arguments.has("--resume") && !arguments.has("--out")) {
              throw bad_input({"--resume"}, "no demo is named", "add --out shakedown-demo");
            }
            Reply reply = pilot_reply(run_demo(arguments.find("--out"), arguments.has("--resume")));
            reply.exit = ExitCode::done;
            return reply;
          }};
}

Command demo_in_lab_command() {
  return {.name = demo_in_lab_name,
          .summary = "The part of the demo that runs inside its lab",
          .example = demo_in_lab_name + " shakedown-demo",
          .options = {{.name = "DIR", .help = "The run directory", .required = true}},
          .answer =
              [](const Arguments& arguments) {
                run_demo_in_lab(arguments.text("DIR"));
                return Reply{};
              },
          .internal = true};
}

}  // namespace shakedown::pilot

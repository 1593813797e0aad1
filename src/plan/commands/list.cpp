#include <fmt/format.h>

#include "core/json.h"
#include "core/text.h"
#include "plan/commands.h"

namespace shakedown::plan {
namespace {

Reply list_planners(const Arguments& arguments) {
  const std::string prefix = "plan ";
  std::vector<std::string> names;
  Reply reply{.text = "Usage: shakedown plan PLANNER [RUN_DIR] [OPTIONS]\n\nPlanners:\n"};
  for (const Command& command : planner_commands()) {
    names.push_back(command.name.substr(prefix.size()));
    reply.text += fmt::format("  {:<12}{}\n", names.back(), command.summary);
  }
  if (const auto typed = arguments.find("PLANNER")) {
    throw bad_input({}, "there is no planner " + in_quotes(*typed),
                    "use one of: " + join(names, ", "));
  }
  reply.text += "\n`shakedown plan PLANNER --help` gives a planner's options.\n";
  reply.json["planners"] = names;
  return reply;
}

}  // namespace

std::vector<Command> planner_commands() {
  return {plan_cost_command(),       plan_allreduce_command(), plan_step_command(),
          plan_checkpoint_command(), plan_spares_command(),    plan_block_command()};
}

Command plan_command() {
  return {.name = "plan",
          .summary = "List the planners",
          .example = "plan",
          .options = {{.name = "PLANNER", .help = "One of those that `shakedown plan` lists"}},
          .answer = list_planners};
}

}  // namespace shakedown::plan

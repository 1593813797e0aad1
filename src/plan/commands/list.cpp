#include <fmt/format.h>

#include "core/text.h"
#include "plan/commands.h"

namespace shakedown::plan {
namespace {

struct PlannerList {
  std::vector<std::string> planners;
};
SHAKEDOWN_FIELDS(PlannerList, planners)

Answer<PlannerList> list_planners(const Arguments& arguments) {
  std::vector<std::string> names;
  Lines summaries{{"Planners:"}};
  for (const Command& command : planner_commands()) {
    names.emplace_back(split_words(command.name).back());
    summaries.items.push_back(fmt::format("  {:<12}{}", names.back(), command.summary));
  }
  if (const auto typed = arguments.find("PLANNER")) {
    throw bad_input({}, "there is no planner " + in_quotes(*typed),
                    "use one of: " + join(names, ", "));
  }
  return {{names},
          {Paragraph{"Usage: shakedown plan PLANNER [RUN_DIR] [OPTIONS]"}, summaries,
           Paragraph{"`shakedown plan PLANNER --help` gives a planner's options."}}};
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

#include "models/pilot_facts.h"
#include "plan/commands.h"
#include "plan/sources.h"

namespace shakedown::plan {
namespace {

void fill_checkpoint_plan(PlanInputs& inputs) {
  models::CheckpointQuestion question{.size_bytes = read_checkpoint_size(inputs)};
  question.recovery = read_recovery(inputs, read_write_time(inputs));
  std::optional<Found> step;
  if (inputs.run) {
    if (const auto measured = models::measured_step(*inputs.run, candidate_name)) {
      step = {measured->step_s, "the candidate's median, at the pilot's size"};
    }
  }
  question.step = inputs.find_time("--step-time", step);
  question.target_write = inputs.find_time("--target-write");
  if (question.target_write && !question.size_bytes) {
    throw bad_input({"--target-write"}, "needs the checkpoint's size",
                    "give --parameters or --size");
  }
  models::plan_checkpoint(question, inputs.sheet);
}

std::vector<PlanFlag> checkpoint_flags() {
  using models::Unit;
  const std::vector<PlanFlag> own = {
      {"--step-time", Unit::seconds, plan_times, "To give the interval in steps too"},
      {"--target-write", Unit::seconds, plan_times,
       "Size the file system for a write that takes this long"}};
  return recovery_flags() + own;
}

struct CheckpointResults {
  std::optional<Bytes> size;
  std::optional<Seconds> write, young_interval, daly_interval;
  std::optional<double> goodput;
};
SHAKEDOWN_FIELDS(CheckpointResults, size, write, young_interval, daly_interval, goodput)

}  // namespace

Command plan_checkpoint_command() {
  return planner_command<CheckpointResults, checkpoint_flags, fill_checkpoint_plan>(
      {.name = "plan checkpoint",
       .summary = "Say how often to checkpoint, and what goodput is left",
       .example = "plan checkpoint --parameters 70e9 --write-rate 20GB/s --mtbf 4h",
       .options = {fault_trace_option(), journal_option()}});
}

}  // namespace shakedown::plan

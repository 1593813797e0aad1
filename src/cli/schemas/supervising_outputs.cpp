#include "cli/schemas/outputs.h"
#include "core/json.h"
#include "options/reply_error.h"
#include "records/checkpoint.h"
#include "records/drill.h"
#include "records/verdict.h"
#include "supervise/status.h"

namespace shakedown::cli {
namespace {

void describe_supervise(ObjectSchema& out) {
  out.with_members_of<supervise::Status>()
      .with<std::vector<supervise::Recovery>>("recoveries")
      .with<Json>("checkpoints")
      .with<ErrorDetails>("error")
      .sometimes("error");
  for (const char* key :
       {"at_s", "state", "last_step_at_s", "step_time_s", "hang_limit_s", "checkpoint_step"}) {
    out.without(key);
  }
}

void describe_drill(ObjectSchema& out) {
  out.with<DrillResult>("drill")
      .with<std::optional<DrillResult>>("baseline_drill")
      .with<bool>("passed")
      .with<std::vector<Reason>>("reasons")
      .with<Text>("report");
}

void describe_checkpoints(ObjectSchema& out) {
  out.with<Text>("folder").with<MaybeText>("newest").add(
      "checkpoints", array_schema(out.nested()
                                      .with<Text>("name", "place", "evidence")
                                      .with<decltype(Checkpoint::step)>("step")
                                      .with<CheckpointState>("state")
                                      .with<std::optional<bool>>("durable")
                                      .with<decltype(Checkpoint::layout)>("layout")
                                      .with<decltype(Checkpoint::files)>("files")
                                      .with<decltype(Checkpoint::size_bytes)>("size_bytes")
                                      .json()));
}

}  // namespace

Outputs supervising_outputs() {
  return {{"supervise", describe_supervise},
          {"supervise",
           [](ObjectSchema& out) { out.with<std::optional<int>>("pid").with<Text>("log"); }},
          {"supervise sbatch", [](ObjectSchema& out) { out.with<Text>("script"); }},
          {"supervise stop", [](ObjectSchema& out) { out.with<bool>("was_running"); }},
          {"drill", describe_drill},
          {"checkpoints", describe_checkpoints}};
}

}  // namespace shakedown::cli

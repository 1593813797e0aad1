#include "core/json.h"
#include "formats/trace/trace_profile.h"
#include "formats/trace/trace_reader.h"
#include "formats/trace/trace_tables.h"
#include "inspect/commands.h"
#include "stages/collectives/trace_replay.h"

namespace shakedown::inspect {
namespace {

Reply answer_trace(const Arguments& arguments) {
  const JobProfile profile = formats::profile_of(formats::read_traces(arguments.all("FILE")));
  Reply reply{
      .json = profile, .text = formats::profile_text(profile), .warnings = profile.warnings};
  reply.json.erase("placement");
  reply.json.erase("warnings");
  reply.json["collectives"] = profile.traces.front().collectives;
  if (arguments.has("--replay")) {
    const collectives::TracedReplay replay = collectives::replay_of(profile);
    reply.text = collectives::replay_toml(replay);
    reply.json["replay"] = {{"compute_s", replay.spec.compute_s},
                            {"calls", replay.spec.calls},
                            {"left_out", replay.left_out},
                            {"toml", reply.text}};
  }
  return reply;
}

}  // namespace

Command trace_command() {
  return {.name = "trace",
          .summary = "Show a job's collectives and its straggler, from PyTorch profiler traces",
          .example = "trace traces/ --replay >> pilot.toml",
          .options = {{.name = "FILE",
                       .help = "One trace for each rank, or a folder of them",
                       .required = true,
                       .many = true},
                      {.name = "--replay", .help = "Print a recipe's [job.replay] table instead"}},
          .answer = answer_trace};
}

}  // namespace shakedown::inspect

#include "formats/trace/trace_reader.h"
#include "formats/trace/trace_tables.h"
#include "inspect/commands.h"
#include "inspect/kinds.h"
#include "stages/collectives/trace_replay.h"

namespace shakedown::inspect {
namespace {

// Without the name and the warnings, which the answer has already.
struct InspectedTrace : TraceSummary {};
SHAKEDOWN_FIELDS(InspectedTrace, rank, world_size, steps, traced_time_us, collective_kernels,
                 collective_time_us, exposed_collective_time_us, gpu_busy_time_us,
                 collective_input_bytes, collectives, complete)

Inspection inspect_trace(TextSource& text) {
  const TraceSummary trace = formats::read_trace(text);
  return {InspectedTrace{trace}, formats::profile_blocks(formats::profile_of({trace})),
          trace.warnings};
}

struct ReplayOfTraces : collective::ReplaySpec {
  std::vector<std::string> left_out;
  std::string toml;
};
SHAKEDOWN_FIELDS(ReplayOfTraces, compute_s, calls, left_out, toml)

struct TraceAnswer : JobProfile {
  // Those of the first rank.
  std::vector<TracedCollective> collectives;
  Sometimes<ReplayOfTraces> replay;
};
SHAKEDOWN_FIELDS(TraceAnswer, step_time_s, collective_share, exposed_collective_share,
                 gpu_busy_share, straggler, straggler_note, traces, collectives, replay)

Answer<TraceAnswer> answer_trace(const Arguments& arguments) {
  const JobProfile profile = formats::profile_of(formats::read_traces(arguments.all("FILE")));
  TraceAnswer record{profile, profile.traces.front().collectives};
  if (!arguments.has("--replay"))
    return {record, formats::profile_blocks(profile), profile.warnings};
  const collectives::TracedReplay replay = collectives::replay_of(profile);
  const std::string toml = collectives::replay_toml(replay);
  record.replay = ReplayOfTraces{replay.spec, replay.left_out, toml};
  return {record, {Preformatted{toml}}, profile.warnings};
}

}  // namespace

Format trace_format() { return {formats::trace_kind, formats::is_trace, inspect_trace}; }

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

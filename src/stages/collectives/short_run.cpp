#include "stages/collectives/short_run.h"

#include "formats/nccl/nccl_log_reader.h"
#include "formats/trace/trace_profile.h"
#include "stages/collectives/of_job.h"
#include "stages/collectives/stage.h"

namespace shakedown::collectives {
namespace {

// NCCL logs every call of every rank, while a profiler waits some steps before it records any.
constexpr int steps_for_a_log = 3;
constexpr int steps_for_a_trace = 20;

}  // namespace

std::optional<int> short_run_steps(const stage::Context& context, Backend backend) {
  const SweepRecipe sweep = sweep_of(context).value();
  if (!sweep.job.source.empty()) return std::nullopt;
  if (sweep.short_run_steps)
    return sweep.short_run_steps == 0 ? std::nullopt : sweep.short_run_steps;
  if (!sweep.sizes_are_open) return std::nullopt;
  if (context.job.spec.trace) return steps_for_a_trace;
  const bool has_gpus = backend == Backend::nccl || backend == Backend::nccl_tests;
  return has_gpus ? std::optional(steps_for_a_log) : std::nullopt;
}

JobCalls calls_in_short_run(const stage::Context& context, fleet::Fleet& fleet,
                            RunDirectory& directory, int steps) {
  job::JobSpec job = context.job.spec;
  job.warmup = std::int64_t{0};
  job.measure = std::int64_t{steps};
  Placement side = context.placements.sides().front();
  if (!job.trace) {
    side.env["NCCL_DEBUG"] = "INFO";
    side.env["NCCL_DEBUG_SUBSYS"] = "INIT,NET,ENV,COLL";
    side.env["NCCL_DEBUG_FILE"] = "";
  }
  const os::Path output = directory.new_output_file("short-run", 0);
  const job::JobResult result = job::run_job(fleet, job, side, 0, output);
  if (!result.traces.empty()) return job_calls_of(formats::profile_of(result.traces));
  formats::NcclLogReader reader{output.string()};
  if (std::filesystem::file_size(output) > 0) {
    TextSource text{output.string()};
    reader.feed(text);
  }
  return job_calls_of(reader.log());
}

}  // namespace shakedown::collectives

#include "stages/collectives/stage.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "fleet/mpi.h"
#include "formats/trace/trace_reader.h"
#include "options/command.h"
#include "os/progress.h"
#include "stages/collectives/curves.h"
#include "stages/collectives/measure.h"
#include "stages/collectives/of_job.h"

namespace shakedown::collectives {
namespace {

// NCCL logs every call of every rank, while a profiler waits some steps before it records any.
constexpr int steps_for_a_log = 3;
constexpr int steps_for_a_trace = 20;

// The steps of the run that shows the job's sizes before the sweep. Nothing where there is none.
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

// Runs the job for so many steps on the first side. It counts for nothing in the verdict.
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
  if (std::filesystem::file_size(output) == 0) return job_calls_in_logs({});
  return job_calls_in_logs({output.string()});
}

std::optional<std::string> why_sweeps_are_skipped(const stage::Context& context) {
  if (total_slots(context.placements.candidate.hosts) < 2) return "there is only one rank";
  return std::nullopt;
}

bool side_is_swept(const Evidence& evidence, const Placement& side) {
  const auto sweep = std::ranges::find(evidence.sweeps, side.name, &CollectiveSweep::placement);
  return sweep != evidence.sweeps.end() && rows_with_wrong_results(*sweep) == 0;
}

bool sweeps_are_finished(const stage::Context& context, const Evidence& evidence) {
  return std::ranges::all_of(context.placements.sides(),
                             [&](const Placement& side) { return side_is_swept(evidence, side); });
}

// What the two sides' sweeps must have in common.
struct SweepTerms {
  BackendChoice choice;
  JobCalls job;
};

CollectiveSweep sweep_side(const stage::Context& context, fleet::Fleet& fleet,
                           const Placement& side, const SweepTerms& terms) {
  const SweepRecipe recipe = sweep_of(context).value();
  const stage::IntendedJob& job = context.job;
  collective::SweepSpec spec = recipe.spec;
  spec.backend = terms.choice.backend;
  if (recipe.job.source.empty()) spec.job_calls = calls_to_sweep(terms.job, spec.collectives);
  std::vector<std::string> warnings;
  if (!terms.job.source.empty() && terms.job.calls.empty()) {
    warnings.emplace_back(
        "the job's own sizes are unknown, since neither a trace nor NCCL's log gave any: see "
        "collectives.short_run");
  }
  try {
    if (recipe.runs_groups && !job.shape.sizes.empty()) {
      spec.groups = lay_out_groups(
          {job.shape.sizes, job.shape.order, recipe.group_size, std::ranges::max(spec.sizes_bytes)},
          side.hosts, terms.job);
    }
  } catch (const Error& error) {
    warnings.push_back(fmt::format("job.parallel's groups were not measured: {}", error.what()));
  }
  CollectiveSweep sweep{.placement = side.name, .backend = spec.backend};
  try {
    sweep = measure_collectives(fleet, like_job(context, side), spec, recipe.stall_limit);
  } catch (const Error& error) {
    sweep.failure = error.what();
    sweep.next_step = error.next_step;
  }
  sweep.backend_reason = terms.choice.reason;
  sweep.warnings.insert(sweep.warnings.end(), warnings.begin(), warnings.end());
  mark_job_calls(sweep, terms.job);
  return sweep;
}

SweepTerms terms_before_any_run(const stage::Context& context, fleet::Fleet& fleet,
                                const Evidence& evidence) {
  const SweepRecipe recipe = sweep_of(context).value();
  for (const CollectiveSweep& earlier : evidence.sweeps) {
    if (earlier.backend != Backend::auto_)
      return {{earlier.backend, earlier.backend_reason}, earlier.job};
  }
  const auto* replay = std::get_if<collective::ReplaySpec>(&context.job.spec.work);
  if (replay != nullptr && recipe.spec.backend == Backend::auto_) {
    return {{replay->backend, "the step replay runs over it"}, recipe.job};
  }
  std::vector<Placement> sides = context.placements.sides();
  for (Placement& side : sides) side = like_job(context, side);
  return {choose_backend(fleet, sides, recipe.spec.backend), recipe.job};
}

// A sweep that fails while every host still answers is recorded and stops nothing: the fault may
// be the backend's alone, which the job need not use.
std::optional<Gate> run_sweeps(const stage::Context& context, fleet::Fleet& fleet,
                               RunDirectory& directory) {
  SweepTerms terms = terms_before_any_run(context, fleet, directory.evidence());
  const auto& [backend, reason] = terms.choice;
  if (const auto why = fleet::why_no_mpi(fleet, context.placements.hosts());
      why && backend == Backend::mpi) {
    directory.add(
        SkippedStage{"collectives", *why + (reason ? "; MPI was chosen because " + *reason : "")});
    return std::nullopt;
  }
  if (reason)
    os::progress::note(fmt::format("collectives: over {}, because {}", name_of(backend), *reason));
  if (const auto steps = short_run_steps(context, backend); steps && terms.job.source.empty()) {
    terms.job = calls_in_short_run(context, fleet, directory, *steps);
    if (auto gate = gate_for_lost_hosts("collectives", context, fleet)) return gate;
  }
  for (const Placement& side : context.placements.sides()) {
    if (side_is_swept(directory.evidence(), side)) continue;
    const CollectiveSweep sweep = sweep_side(context, fleet, side, terms);
    auto gate = gate_for_lost_hosts("collectives", context, fleet);
    if (!gate || !sweep.failure) directory.add(sweep);
    if (gate) return gate;
    if (rows_with_wrong_results(sweep) > 0) return gate_for_wrong_results("collectives", "", side);
  }
  return std::nullopt;
}

stage::Preview preview_sweeps(const stage::Context& context) {
  const collective::SweepSpec spec = sweep_of(context).value().spec;
  const std::size_t sides = context.placements.sides().size();
  stage::Preview preview{
      .work = fmt::format("{} at {} on {}", counted(spec.collectives.size(), "collective"),
                          counted(spec.sizes_bytes.size(), "size"), counted(sides, "placement")),
      .time = expected_sweep_time(spec) * static_cast<double>(sides),
      .probes_bytes = most_sweep_bytes(context)};
  if (!spec.job_calls.empty()) {
    preview.work += fmt::format(", and {} of the job's", counted(spec.job_calls.size(), "call"));
  }
  const bool is_open = spec.backend == Backend::auto_;
  if (const auto steps = short_run_steps(context, is_open ? Backend::nccl : spec.backend)) {
    preview.work +=
        fmt::format(", after {} of the job{}", counted(static_cast<std::size_t>(*steps), "step"),
                    short_run_steps(context, spec.backend) ? "" : " if there are GPUs");
  }
  return preview;
}

}  // namespace

std::optional<SweepRecipe> sweep_of(const stage::Context& context) {
  std::optional<SweepRecipe> sweep = context.options.find<SweepRecipe>();
  if (!sweep) return sweep;
  collective::SweepSpec& spec = sweep->spec;
  if (const auto* replay = std::get_if<collective::ReplaySpec>(&context.job.spec.work)) {
    sweep->job = job_calls_of(*replay);
    spec.job_calls = calls_to_sweep(sweep->job, collective::swept_operations);
  } else if (context.job.profile && sweep->job.source.empty()) {
    sweep->job = job_calls_of(*context.job.profile);
    if (sweep->sizes_are_open) spec.job_calls = calls_to_sweep(sweep->job, spec.collectives);
  }
  return sweep;
}

double most_sweep_bytes(const stage::Context& context) {
  const std::optional<SweepRecipe> sweep = sweep_of(context);
  if (!sweep) return 0;
  const collective::SweepSpec& spec = sweep->spec;
  double bytes = 0;
  for (const Placement& side : context.placements.sides()) {
    const auto zones = static_cast<double>(zones_of(side.hosts).size());
    if (zones < 2) continue;
    const double bytes_per_s =
        static_cast<double>(side.hosts.size()) * most_sent_bytes_per_s(context, 16);
    const auto add_row = [&](Operation collective, std::uint64_t size_bytes) {
      // A ring leaves each zone once; in an all-to-all every rank sends to the other zones.
      const double times = collective == Operation::all_to_all
                               ? total_slots(side.hosts) * (1 - 1 / zones)
                               : 2 * zones;
      const double call = times * static_cast<double>(size_bytes);
      bytes +=
          call + std::min(call * spec.iterations, call + spec.time_per_size.count() * bytes_per_s);
    };
    for (const Operation collective : spec.collectives) {
      for (const std::uint64_t size_bytes : spec.sizes_bytes) add_row(collective, size_bytes);
    }
    for (const collective::SizedCall& call : spec.job_calls)
      add_row(call.collective, call.size_bytes);
  }
  return bytes;
}

Placement like_job(const stage::Context& context, Placement side) {
  side.env = stage::with_job_python(side.env, context.job.spec);
  return side;
}

Gate gate_for_wrong_results(const std::string& stage, const std::string& when,
                            const Placement& side) {
  const std::string cause = fmt::format("collectives gave wrong results{} on the {} ({})", when,
                                        side.name, list_briefly(names_of(side.hosts)));
  return stage::gate_from(
      stage,
      could_not_run(cause, "find the host that corrupts data with `shakedown " + stage + "`"));
}

stage::Stage collectives_stage() {
  return {.name = "collectives",
          .read_options = stage::read_settings<SweepRecipe>,
          .why_idle = why_sweeps_are_skipped,
          .is_finished = sweeps_are_finished,
          .run = run_sweeps,
          .preview = preview_sweeps,
          .section = collectives_section,
          .command = collectives_command};
}

}  // namespace shakedown::collectives

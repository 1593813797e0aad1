#include "plan/workload.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "models/transformer.h"

namespace shakedown::plan {
namespace {

std::optional<Found> piloted_setting(const std::optional<models::MeasuredStep>& pilot,
                                     const std::string& name) {
  if (!pilot || !pilot->settings.contains(name)) return std::nullopt;
  const std::optional<double> value = parse_finite(pilot->settings.at(name));
  if (value.value_or(0) < 1) return std::nullopt;
  return given(*value, "the pilot's settings");
}

models::Machine read_plan_machine(PlanInputs& inputs, const std::optional<InstanceType>& type,
                                  int gpus_per_host) {
  const Found domain =
      type ? assumed(type->fast_domain, type->name) : assumed(gpus_per_host, "one host");
  const double tflops =
      inputs.need("--tflops", listed(type, &Accelerator::dense_bf16_tflops, 1), "--instance-type");
  return {tflops * 1e12 * inputs.need("--compute-efficiency"),
          inputs.count("--fast-domain", domain), read_fast_link(inputs, type),
          inputs.find("--gpu-memory", listed(type, &Accelerator::memory_gb, 1e9))};
}

PlannedWorkload transformer_workload(PlanInputs& inputs, int hosts,
                                     const std::optional<InstanceType>& type,
                                     const std::optional<models::MeasuredStep>& pilot) {
  const std::optional<Found> piloted_batch = piloted_setting(pilot, setting::global_batch);
  const models::Transformer model{
      inputs.need("--parameters"),
      inputs.need("--layers"),
      inputs.need("--hidden"),
      inputs.need("--sequence-length", piloted_setting(pilot, setting::sequence_length)),
      inputs.need("--global-batch", piloted_batch),
      inputs.need("--micro-batch")};
  // A layer's attention and feed-forward weights; experts and embeddings only add to them.
  const double implied = 12 * model.layers * model.hidden * model.hidden;
  if (model.parameters < implied / 2) {
    inputs.sheet.warnings.push_back(
        fmt::format("--layers and --hidden imply about {:.2g} parameters, not {:.2g}", implied,
                    model.parameters));
  }
  std::map<std::string, int> parallel;
  if (const auto recipe = recipe_of_run(inputs)) parallel = recipe->job.shape.sizes;
  const auto degree = [&](const std::string& name) {
    std::optional<Found> found;
    if (parallel.contains(name)) found = given(parallel.at(name), "the recipe");
    return inputs.count("--" + name, found);
  };
  const models::Layout layout{hosts, read_gpus_per_host(inputs, type), degree("tp"), degree("pp")};
  const models::Machine machine = read_plan_machine(inputs, type, layout.gpus_per_host);
  const double overlap = inputs.need("--overlap");
  PlannedWorkload work{.planned = models::workload_of(model, layout, machine, overlap),
                       .tokens_per_step = model.global_batch * model.sequence_length};
  models::check_layout(model, layout, machine, inputs.sheet);
  if (!pilot) return work;

  if (parallel["cp"] > 1 || parallel["ep"] > 1) {
    inputs.sheet.warnings.emplace_back("the traffic of context and expert parallelism is left out");
  }
  if (!parallel.contains("tp") || !parallel.contains("pp") || !piloted_batch) {
    inputs.sheet.notes.emplace_back(
        "Where the run does not record tp, pp or the global batch, the pilot is taken to have had "
        "the planned ones.");
  }
  models::Transformer piloted_model = model;
  if (piloted_batch) piloted_model.global_batch = piloted_batch->value;
  const models::Layout piloted{pilot->hosts, layout.gpus_per_host,
                               parallel.contains("tp") ? parallel.at("tp") : layout.tp,
                               parallel.contains("pp") ? parallel.at("pp") : layout.pp};
  work.piloted = models::workload_of(piloted_model, piloted, machine, overlap);
  // In Megatron's order the pipeline varies slowest.
  if (piloted.pp > 1) work.piloted_span = models::Dimension::pipeline;
  return work;
}

// Each host does the same work whatever their number.
PlannedWorkload data_parallel_workload(PlanInputs& inputs, int hosts,
                                       const models::MeasuredStep& pilot) {
  const pilot::Recipe recipe = recipe_of_run(inputs).value();
  const auto* replay = std::get_if<collective::ReplaySpec>(&recipe.job.spec.work);
  const bool replayed = replay != nullptr && !inputs.has("--bytes");
  collective::ReplaySpec spec{.compute_s = pilot.step_s};
  double overlap = 0;
  if (replayed) {
    spec = *replay;
  } else {
    const double bytes = inputs.need("--bytes", {}, "the model's shape, from --parameters on");
    spec.calls = {{Operation::all_reduce, static_cast<std::uint64_t>(bytes)}};
    overlap = inputs.need("--overlap");
  }
  const auto workload_on = [&](int count) {
    models::Workload work{spec.compute_s};
    for (const collective::ReplayCall& call : spec.calls) {
      const auto bytes = static_cast<double>(call.size_bytes);
      const models::Transfer transfer =
          replayed && spec.backend == Backend::mpi
              ? models::mpi_transfer(name_of(call.collective), bytes, count,
                                     pilot.ranks / pilot.hosts * count)
              : models::Transfer{name_of(call.collective), bytes, count};
      work.traffic.push_back({models::Dimension::data, transfer, 1.0 * call.count, overlap});
    }
    return work;
  };
  if (replayed) {
    double bytes = 0;
    for (const models::Traffic& each : workload_on(hosts).traffic) {
      bytes += each.count * each.transfer.size_bytes;
    }
    inputs.note("bytes", "collectives in a step", models::Unit::bytes,
                given(bytes, "the recipe's step replay"));
  }
  PlannedWorkload work{workload_on(hosts), workload_on(pilot.hosts)};
  if (pilot.tokens) work.tokens_per_step = *pilot.tokens * hosts / pilot.hosts;
  if (hosts != pilot.hosts) {
    inputs.sheet.notes.emplace_back(
        "Each host keeps the pilot's work, so the batch follows the hosts.");
  }
  return work;
}

}  // namespace

std::vector<PlanFlag> workload_flags() {
  using models::Unit;
  return {{"--parameters", Unit::number, {1e3, 1e15}, "The model's parameters, such as 70e9"},
          {"--layers", Unit::count, {1, 1e4}, "Its layers"},
          {"--hidden", Unit::count, {1, 1e6}, "Its hidden size"},
          {"--sequence-length", Unit::count, {1, 1e8}, "Tokens in a sequence"},
          {"--global-batch", Unit::count, {1, 1e8}, "Sequences in a step"},
          {"--micro-batch", Unit::count, {1, 1e5}, "Sequences in a micro-batch", "1"},
          {"--tp", Unit::count, {1, 1024}, "Tensor-parallel size", "1"},
          {"--pp", Unit::count, {1, 1024}, "Pipeline stages", "1"},
          {"--bytes", Unit::bytes, plan_sizes,
           "With RUN_DIR, in place of the shape: the gradients all-reduced in a step"},
          {"--overlap", Unit::share, {0, 1}, "The gradient traffic that computing hides", "50%"},
          {"--tflops", Unit::number, {1e-3, 1e6}, "An accelerator's dense BF16 peak"},
          {"--compute-efficiency",
           Unit::share,
           {0.001, 1},
           "The share of it reached while computing",
           "50%"},
          {"--gpu-memory", Unit::bytes, plan_sizes, "Of one accelerator"},
          {"--fast-domain", Unit::count, {1, 1e4}, "Accelerators that NVLink joins"}};
}

PlannedWorkload read_workload(PlanInputs& inputs, int hosts,
                              const std::optional<InstanceType>& type,
                              const std::optional<models::MeasuredStep>& pilot) {
  if (pilot && !inputs.has("--parameters")) return data_parallel_workload(inputs, hosts, *pilot);
  return transformer_workload(inputs, hosts, type, pilot);
}

}  // namespace shakedown::plan

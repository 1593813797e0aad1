#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "plan/inputs.h"

namespace shakedown::plan {
namespace {

using models::Dimension, models::Fabric, models::MeasuredStep, models::Transfer, models::Workload;

// A dense transformer in BF16, with its ranks in Megatron's order.
struct Transformer {
  double parameters = 0;
  double layers = 0;
  double hidden = 0;
  double sequence_length = 0;
  // In sequences.
  double global_batch = 0;
  double micro_batch = 1;
};

struct Layout {
  int hosts = 1;
  int gpus_per_host = 1;
  int tp = 1;
  int pp = 1;

  int gpus() const { return hosts * gpus_per_host; }
  int dp() const { return gpus() / tp / pp; }
};

struct Machine {
  // What one accelerator really does while it computes.
  double flops = 0;
  int fast_domain = 1;
  double fast_link_bytes_per_s = 0;
  std::optional<double> memory_bytes;
};

constexpr double bf16_bytes = 2;

bool tensor_groups_stay_fast(const Layout& layout, const Machine& machine) {
  return layout.tp <= machine.fast_domain &&
         (machine.fast_domain % layout.tp == 0 || layout.gpus() <= machine.fast_domain);
}

void require_even_layout(const Transformer& model, const Layout& layout) {
  const auto split = static_cast<long>(layout.tp) * layout.pp;
  if (layout.gpus() % split != 0) {
    throw bad_input({"--tp"},
                    fmt::format("tp {} * pp {} does not divide {} accelerators", layout.tp,
                                layout.pp, layout.gpus()),
                    "change --tp, --pp or --hosts so that it does");
  }
  if (layout.pp > model.layers) {
    throw bad_input({"--pp"}, "there are more stages than layers",
                    fmt::format("give at most {}", model.layers));
  }
  if (const double least = layout.dp() * model.micro_batch;
      std::fmod(model.global_batch, least) != 0) {
    throw bad_input(
        {"--global-batch"},
        fmt::format("{} sequences do not divide among {} replicas in micro-batches of {}",
                    model.global_batch, layout.dp(), model.micro_batch),
        fmt::format("give a multiple of {}", least));
  }
}

// `overlap` is the share of the gradients' traffic that computing hides.
Workload workload_of(const Transformer& model, const Layout& layout, const Machine& machine,
                     double overlap) {
  require_even_layout(model, layout);
  const double micro_batches = model.global_batch / layout.dp() / model.micro_batch;
  // The pipeline fills and drains in each step.
  const double slots = micro_batches + layout.pp - 1;
  const double flops_per_token =
      6 * model.parameters + 12 * model.layers * model.hidden * model.sequence_length;
  const double busy_s = flops_per_token * model.global_batch * model.sequence_length /
                        (layout.gpus() * machine.flops);
  Workload work{.compute_s = busy_s * slots / micro_batches};

  const Fabric fast{0, machine.fast_link_bytes_per_s};
  const double activations = model.micro_batch * model.sequence_length * model.hidden * bf16_bytes;
  const double tensor_calls = 4 * model.layers / layout.pp * slots;
  const int tensor_hosts = (layout.tp + layout.gpus_per_host - 1) / layout.gpus_per_host;
  work.traffic.push_back(
      {Dimension::tensor, {"all_reduce", activations, layout.tp}, tensor_calls, 0, fast});
  if (!tensor_groups_stay_fast(layout, machine)) {
    work.traffic.push_back(
        {Dimension::tensor, {"all_reduce", activations, std::max(2, tensor_hosts)}, tensor_calls});
  }

  const int stage_hosts = std::max(1, layout.hosts / layout.pp);
  const int stage_gpus_per_host = std::min(layout.gpus_per_host, layout.gpus() / layout.pp);
  // Forwards and backwards share a slot, and go opposite ways.
  const Transfer hand_over{"send", activations / layout.tp * stage_gpus_per_host,
                           std::min(layout.pp, layout.hosts), stage_hosts};
  work.traffic.push_back({Dimension::pipeline, hand_over, slots});

  const double gradients = model.parameters / layout.tp / layout.pp * bf16_bytes;
  const int shards_per_host = std::min(layout.tp, stage_gpus_per_host);
  const int ring_hosts = std::max(1, stage_hosts / tensor_hosts);
  work.traffic.push_back(
      {Dimension::data,
       {"all_reduce", gradients * shards_per_host, ring_hosts, layout.hosts / ring_hosts},
       1,
       overlap});
  if (const int replicas = stage_gpus_per_host / shards_per_host; replicas > 1) {
    work.traffic.push_back(
        {Dimension::in_host, {"all_reduce", gradients, replicas}, 1, overlap, fast});
  }
  return work;
}

// Whether tensor groups stay in the fast domain, and whether the state fits in memory.
void check_layout(const Transformer& model, const Layout& layout, const Machine& machine,
                  Worksheet& sheet) {
  sheet.formulas.insert(
      sheet.formulas.end(),
      {"compute = tokens * (6 * parameters + 12 * layers * hidden * sequence) / FLOPS reached,",
       "  times (m + pp - 1) / m for m micro-batches",
       "state per GPU = parameters / (tp * pp) * (4 + 12 / dp) bytes"});
  const bool stays_fast = tensor_groups_stay_fast(layout, machine);
  const double state_bytes = model.parameters / layout.tp / layout.pp * (4 + 12.0 / layout.dp());
  std::optional<double> fits;
  if (machine.memory_bytes) fits = state_bytes <= *machine.memory_bytes;
  sheet.add("dp", "data-parallel replicas", Unit::count, layout.dp());
  sheet.add("tensor_in_fast_domain", "tensor groups in the fast domain", Unit::yes_no, stays_fast);
  sheet.add("state_per_gpu_bytes", "sharded state per GPU", Unit::bytes, state_bytes);
  sheet.add("state_fits", "state fits in GPU memory", Unit::yes_no, fits);
  if (!stays_fast) {
    sheet.warnings.push_back(
        fmt::format("tensor groups of {} leave the fast domain of {}; use a --tp that divides it",
                    layout.tp, machine.fast_domain));
  }
  if (fits == 0.0) sheet.warnings.emplace_back("the state does not fit; raise --tp or --pp");
  sheet.notes.emplace_back(
      "The state is weights, gradients and a sharded Adam optimizer. Activations need room on "
      "top.");
}

std::optional<Found> piloted_setting(const std::optional<MeasuredStep>& pilot,
                                     const std::string& name) {
  if (!pilot || !pilot->settings.contains(name)) return std::nullopt;
  const std::optional<double> value = parse_finite(pilot->settings.at(name));
  if (value.value_or(0) < 1) return std::nullopt;
  return given(*value, "the pilot's settings");
}

PlannedWorkload transformer_workload(PlanInputs& inputs, int hosts,
                                     const std::optional<MeasuredStep>& pilot) {
  const std::optional<Found> piloted_batch = piloted_setting(pilot, setting::global_batch);
  const auto piloted_length = piloted_setting(pilot, setting::sequence_length);
  const Transformer model{inputs.need("--parameters"),
                          inputs.need("--layers"),
                          inputs.need("--hidden"),
                          inputs.need("--sequence-length", piloted_length),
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
    if (!parallel.contains(name)) return inputs.count("--" + name);
    return inputs.count("--" + name, given(parallel.at(name), "the recipe"));
  };
  const Layout layout{hosts, inputs.count("--gpus-per-host"), degree("tp"), degree("pp")};
  const double peak_flops = inputs.need("--tflops", {}, "--instance-type") * 1e12;
  const Machine machine{peak_flops * inputs.need("--compute-efficiency"),
                        inputs.count("--fast-domain", assumed(layout.gpus_per_host, "one host")),
                        read_fast_link(inputs), inputs.find("--gpu-memory")};
  const double overlap = inputs.need("--overlap");
  PlannedWorkload work{.planned = workload_of(model, layout, machine, overlap),
                       .tokens_per_step = model.global_batch * model.sequence_length};
  check_layout(model, layout, machine, inputs.sheet);
  if (!pilot) return work;

  if (parallel["cp"] > 1 || parallel["ep"] > 1) {
    inputs.sheet.warnings.emplace_back("the traffic of context and expert parallelism is left out");
  }
  if (!parallel.contains("tp") || !parallel.contains("pp") || !piloted_batch) {
    inputs.sheet.notes.emplace_back(
        "Where the run does not record tp, pp or the global batch, the pilot is taken to have had "
        "the planned ones.");
  }
  Transformer piloted_model = model;
  if (piloted_batch) piloted_model.global_batch = piloted_batch->value;
  const Layout piloted{pilot->hosts, layout.gpus_per_host,
                       parallel.contains("tp") ? parallel.at("tp") : layout.tp,
                       parallel.contains("pp") ? parallel.at("pp") : layout.pp};
  work.piloted = workload_of(piloted_model, piloted, machine, overlap);
  // In Megatron's order the pipeline varies slowest.
  if (piloted.pp > 1) work.piloted_span = Dimension::pipeline;
  return work;
}

// Each host does the same work whatever their number.
PlannedWorkload data_parallel_workload(PlanInputs& inputs, int hosts, const MeasuredStep& pilot) {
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
    Workload work{spec.compute_s};
    for (const collective::ReplayCall& call : spec.calls) {
      const auto bytes = static_cast<double>(call.size_bytes);
      const Transfer transfer = replayed && spec.backend == Backend::mpi
                                    ? models::mpi_transfer(name_of(call.collective), bytes, count,
                                                           pilot.ranks / pilot.hosts * count)
                                    : Transfer{name_of(call.collective), bytes, count};
      work.traffic.push_back({Dimension::data, transfer, 1.0 * call.count, overlap});
    }
    return work;
  };
  if (replayed) {
    double bytes = 0;
    for (const auto& call : spec.calls) bytes += call.count * static_cast<double>(call.size_bytes);
    inputs.note("bytes", "collectives in a step", Unit::bytes,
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

PlanFlags workload_flags() {
  return {parameters_flag,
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
          {"--compute-efficiency", Unit::share, plan_shares,
           "The share of it reached while computing", "50%"},
          {"--gpu-memory", Unit::bytes, plan_sizes, "Of one accelerator"},
          {"--fast-domain", Unit::count, {1, 1e4}, "Accelerators that NVLink joins"}};
}

PlannedWorkload read_workload(PlanInputs& inputs, int hosts,
                              const std::optional<MeasuredStep>& pilot) {
  if (pilot && !inputs.has("--parameters")) return data_parallel_workload(inputs, hosts, *pilot);
  return transformer_workload(inputs, hosts, pilot);
}

}  // namespace shakedown::plan

#include "models/transformer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace shakedown::models {
namespace {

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

}  // namespace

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

}  // namespace shakedown::models

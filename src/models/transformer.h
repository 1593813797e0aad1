#pragma once

#include <optional>

#include "models/step.h"

// A dense transformer in BF16, with its ranks in Megatron's order.
namespace shakedown::models {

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

// `overlap` is the share of the gradients' traffic that computing hides. Throws if the layout does
// not divide the accelerators, the layers or the batch.
Workload workload_of(const Transformer& model, const Layout& layout, const Machine& machine,
                     double overlap);

// Whether tensor groups stay in the fast domain, and whether the state fits in memory.
void check_layout(const Transformer& model, const Layout& layout, const Machine& machine,
                  Worksheet& sheet);

}  // namespace shakedown::models

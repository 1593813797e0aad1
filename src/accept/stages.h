#pragma once

#include <vector>

#include "accept/order.h"
#include "stage/stage.h"

// Each refers to the order, which must outlive it.
namespace shakedown::acceptance {

// Preflight, twice where it finds a fault. A bad host stops nothing but its own further tests.
stage::Stage host_gate_stage(const Order& order);
stage::Stage soak_stage(const Order& order);

// In the order in which they run.
std::vector<stage::Stage> acceptance_stages(const Order& order);

// `context` with the terms of `agreement`.
stage::Context under_terms(stage::Context context, const Agreement& agreement);
// Another preflight, for what a load has left behind in the kernel's log and the GPUs' counters.
std::vector<stage::Finding> faults_of_hosts(const Order& order, fleet::Fleet& fleet,
                                            const Hosts& hosts);

}  // namespace shakedown::acceptance

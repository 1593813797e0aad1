#pragma once

#include <optional>
#include <string>

#include "supervise/options.h"
#include "supervise/slow_watch.h"

// Whether to restart a job that is slow. It is asked just after a checkpoint, so no work is lost.
namespace shakedown::supervise {

// A host on which one of these ranks was slow before it was moved.
std::optional<std::string> earlier_slow_host(const State& state,
                                             const std::vector<diagnose::Culprit>& culprits);

// Why a restart pays, if it does. `time_left` is the job's at its slow pace, where that is known.
std::optional<std::string> case_for_restart(const State& state, const Options& options,
                                            const Slowness& slow, std::optional<Seconds> time_left,
                                            double now_s);

}  // namespace shakedown::supervise

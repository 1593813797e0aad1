#include "collective/sweep.h"

#include <algorithm>
#include <set>

#include "collective/check.h"
#include "collective/timing.h"

namespace shakedown::collective {
namespace {

bool has_jitter(Operation operation) {
  return operation == Operation::all_reduce || operation == Operation::all_to_all;
}

bool is_call_of_job(const Call& call, const SweepSpec& spec) {
  return std::ranges::any_of(spec.job_calls, [&](const SizedCall& own) {
    return make_call_of_at_least(own.collective, own.size_bytes, call.ranks) == call;
  });
}

std::vector<Operation> collectives_in(const SweepSpec& spec) {
  std::vector<Operation> operations = spec.collectives;
  for (const SizedCall& own : spec.job_calls) {
    if (std::ranges::count(operations, own.collective) == 0) operations.push_back(own.collective);
  }
  return operations;
}

}  // namespace

std::vector<Call> sweep_calls(const SweepSpec& spec, int ranks) {
  std::vector<Call> calls;
  for (const Operation operation : collectives_in(spec)) {
    std::set<std::uint64_t> sizes;
    if (std::ranges::count(spec.collectives, operation) > 0) {
      for (const std::uint64_t size : spec.sizes_bytes) {
        sizes.insert(make_call(operation, size, ranks).size_bytes());
      }
    }
    for (const SizedCall& own : spec.job_calls) {
      if (own.collective != operation) continue;
      sizes.insert(make_call_of_at_least(operation, own.size_bytes, ranks).size_bytes());
    }
    sizes.erase(0);
    for (const std::uint64_t size : sizes) calls.push_back(make_call(operation, size, ranks));
  }
  return calls;
}

CollectiveRow measure_row(Communicator& communicator, const Call& call, const SweepSpec& spec,
                          Seconds jitter_time) {
  const TimeCalls slowest_rank_s = [&](int iterations) {
    return communicator.max_over_ranks(communicator.time(call, iterations));
  };
  communicator.zero_output(call.output_elements());
  warm_up(slowest_rank_s, spec.time_per_size);
  const std::uint64_t wrong_in_warmup = count_wrong(communicator, call);

  communicator.zero_output(call.output_elements());
  const Distribution time_us = in_microseconds(time_on_for_jitter(
      slowest_rank_s, time_more_calls(slowest_rank_s, {}, spec.iterations, spec.time_per_size),
      jitter_time));
  CollectiveRow row{.collective = name_of(call),
                    .size_bytes = call.size_bytes(),
                    .ranks = call.ranks,
                    .time_us = time_us,
                    .algbw_gb_per_s = algbw_gb_per_s(call, time_us),
                    .busbw_gb_per_s = algbw_gb_per_s(call, time_us) * call.bus_factor(),
                    .wrong = std::max(wrong_in_warmup, count_wrong(communicator, call))};
  if (has_jitter(call.operation) && time_us.p99 && time_us.samples >= fewest_calls_for_jitter &&
      time_us.median > 0) {
    row.jitter_ratio = *time_us.p99 / time_us.median;
  }
  return row;
}

void run_sweep(Communicator& communicator, const SweepSpec& spec,
               const std::function<void(const CollectiveRow&)>& on_row) {
  const std::vector<Call> calls = sweep_calls(spec, communicator.ranks());
  if (calls.empty()) return;
  prepare_buffers(communicator, std::ranges::max(calls, {}, &Call::elements).elements());
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const Call& call = calls[i];
    const bool is_smallest = i == 0 || calls[i - 1].operation != call.operation;
    const bool runs_on = has_jitter(call.operation) && (is_smallest || is_call_of_job(call, spec));
    on_row(measure_row(communicator, call, spec, runs_on ? spec.jitter_time : Seconds{0}));
  }
}

}  // namespace shakedown::collective

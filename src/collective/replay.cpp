#include "collective/replay.h"

#include <fmt/format.h>
#include <sys/prctl.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "collective/check.h"
#include "collective/replay_checkpoints.h"
#include "core/error.h"
#include "os/clock.h"

namespace shakedown::collective {
namespace {

struct RepeatedCall {
  Call call;
  int count = 1;
};

// A size that is too small to share out grows to the smallest that is not: the step must still
// pay for the call's latency.
std::vector<RepeatedCall> calls_of_step(const ReplaySpec& spec, int ranks) {
  std::vector<RepeatedCall> calls;
  for (const ReplayCall& asked : spec.calls) {
    calls.push_back(
        {make_call_of_at_least(asked.collective, asked.size_bytes, ranks), asked.count});
  }
  return calls;
}

// Also opens the connections, so that the first step is like the rest.
void prepare_and_check(Communicator& communicator, const std::vector<RepeatedCall>& calls) {
  std::uint64_t elements = 0;
  for (const RepeatedCall& each : calls) elements = std::max(elements, each.call.elements());
  prepare_buffers(communicator, elements);
  for (const RepeatedCall& each : calls) {
    communicator.zero_output(each.call.output_elements());
    communicator.run(each.call);
    if (const std::uint64_t wrong = count_wrong(communicator, each.call); wrong != 0) {
      throw could_not_run(fmt::format("{} gave {} wrong elements", name_of(each.call), wrong),
                          "run `shakedown collectives` on these hosts");
    }
  }
}

}  // namespace

void run_replay(Communicator& communicator, const ReplaySpec& spec, const os::Path& scratch,
                const std::function<void(const std::string&)>& print) {
  // By default Linux may end a sleep 50 us late.
  ::prctl(PR_SET_TIMERSLACK, 1UL);
  const std::vector<RepeatedCall> calls = calls_of_step(spec, communicator.ranks());
  prepare_and_check(communicator, calls);
  // A job that resumes keeps one to fall back on.
  ReplayCheckpoints checkpoints{communicator, spec.resume_folder.value_or(scratch.string()),
                                spec.checkpoint_bytes, spec.resume_folder ? 2U : 1U};
  const std::int64_t steps_done = spec.resume_folder ? checkpoints.load_newest() : 0;

  const bool prints = communicator.rank() == 0;
  const std::string tokens = spec.tokens_per_step ? fmt::format(",{}", *spec.tokens_per_step) : "";
  if (prints)
    print(tokens.empty() ? "step,step_time_s,timestamp" : "step,step_time_s,timestamp,tokens");
  communicator.barrier();

  // Timestamps follow the steady clock, so that a corrected wall clock is not taken for a stall.
  const double epoch_s = os::wall_clock_s() - os::steady_now().count();
  Seconds start = os::steady_now();
  for (std::int64_t step = steps_done + 1;; ++step) {
    std::this_thread::sleep_for(start + Seconds{spec.compute_s} - os::steady_now());
    for (const RepeatedCall& each : calls) {
      for (int i = 0; i < each.count; ++i) communicator.run(each.call);
    }
    const Seconds end = os::steady_now();
    if (prints) {
      print(fmt::format("{},{:.9f},{:.6f}{}", step, (end - start).count(), epoch_s + end.count(),
                        tokens));
    }
    start = end;
    if (spec.checkpoint_every > 0 && step % spec.checkpoint_every == 0) {
      checkpoints.write(step);
      start = os::steady_now();
    }
  }
}

}  // namespace shakedown::collective

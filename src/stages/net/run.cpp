#include "stages/net/run.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "os/clock.h"
#include "os/progress.h"
#include "stages/net/tally.h"

namespace shakedown::net {
namespace {

class NetRun {
 public:
  NetRun(const Hosts& hosts, const NetPlan& plan, Prober& prober)
      : plan_(plan), prober_(prober), tally_(hosts), expected_(plan.expected_time()) {}

  NetResult complete(const std::function<void()>& after_rounds) {
    run("net: a pair of each zone pair", plan_.opening());
    for (const Direction& pair : plan_.references()) {
      run("net: loss below saturation", plan_.loss(pair, tally_.rate_alone(pair)));
    }
    const NetSteps closing = plan_.closing();
    const int rounds = run_rounds(start_ + plan_.budget() - least_time_of(closing));
    after_rounds();
    if (!closing.empty()) {
      run(fmt::format("net: {} at full rate, to outlast burst credits",
                      format_duration(Seconds{closing.front().batch.spec.duration_s})),
          closing);
    }
    NetResult result = tally_.result();
    result.rounds = rounds;
    if (result.coverage) {
      result.coverage->all_rounds = plan_.round_robin().rounds();
      result.coverage->budget_s = plan_.budget().count();
    }
    return result;
  }

 private:
  int run_rounds(Seconds end) {
    const std::string task =
        fmt::format("net: {} of {} rounds", plan_.rounds(), plan_.round_robin().rounds());
    int done = 0;
    for (; done < plan_.rounds(); ++done) {
      const Seconds left = end - prober_.now();
      if (done > 1 && left < plan_.round_time()) break;
      const Seconds needed = plan_.round_time() * allowance_for_a_round * (plan_.rounds() - done);
      run(task, plan_.round(done, plan_.pairs_alone_in(left - needed)));
    }
    return done;
  }

  void run(const std::string& task, NetSteps steps) {
    if (steps.empty()) return;
    for (NetStep& step : steps) tally_.prepare(step);
    const NetStep* current = nullptr;
    show_progress(task);
    prober_.run(steps,
                [&](const NetStep& step, const Direction& direction, const ProbeOutcome& outcome) {
                  if (std::exchange(current, &step) != &step) {
                    tally_.end_step();
                    show_progress(task);
                  }
                  tally_.take(step, direction, outcome);
                });
    tally_.end_step();
  }

  void show_progress(const std::string& task) const {
    os::progress::show(task, std::min((prober_.now() - start_) / expected_, 0.99));
  }

  const NetPlan& plan_;
  Prober& prober_;
  NetTally tally_;
  Seconds expected_;
  Seconds start_ = prober_.now();
};

}  // namespace

Seconds Prober::now() const { return os::steady_now(); }

NetResult run_net_plan(const Hosts& hosts, const NetPlan& plan, Prober& prober,
                       const std::function<void()>& after_rounds) {
  return NetRun(hosts, plan, prober).complete(after_rounds);
}

}  // namespace shakedown::net

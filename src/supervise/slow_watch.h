#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "diagnose/slowdown.h"
#include "diagnose/waits_look.h"
#include "job/job.h"
#include "supervise/options.h"
#include "supervise/state.h"

namespace shakedown::supervise {

// A start that has been reported as slow.
struct Slowness {
  double since_s = 0;
  // The step time over what it could be. 1 where that was not measured.
  double ratio = 1;
  // As of the latest look.
  std::vector<diagnose::Culprit> culprits;
  std::string text;
};

// Notices a lasting slowdown of one start, and looks at its ranks' waits for the cause: early on,
// whenever the pace changes, and ever more seldom while it does not.
class SlowWatch {
 public:
  // `slow_for` is how long crowded processors may slow the job before that is reported.
  SlowWatch(fleet::Fleet& fleet, const job::Job& job, Seconds slow_for)
      : fleet_(fleet), job_(job), slow_for_(slow_for) {}

  void add_step(const StepRecord& step);
  // They were no training steps.
  void forget_steps();
  // A `slowed` or a `sped-up`, if there is news.
  std::optional<JournalEvent> poll(double now_s);
  const std::optional<Slowness>& slowness() const { return slowness_; }

 private:
  bool is_time_to_look(double now_s) const;
  void begin_look(double now_s);
  void end_look(double now_s);
  std::optional<JournalEvent> news(double now_s);
  bool is_slow_without_a_culprit(const diagnose::Slowdown& slowdown) const;

  fleet::Fleet& fleet_;
  const job::Job& job_;
  Seconds slow_for_;
  diagnose::SlowdownFinder finder_;
  std::deque<double> step_times_s_;
  std::int64_t step_ = 0;

  struct Moment {
    double at_s = 0;
    std::int64_t step = 0;
    double step_time_s = 0;
  };
  std::unique_ptr<diagnose::WaitsLook> look_;
  // When the latest look began, and the first of those that have had a suspect since.
  Moment look_began_;
  Moment doubt_began_;
  std::int64_t steps_in_record_ = 1;
  std::int64_t records_ = 0;
  std::int64_t looks_ = 0;
  double next_look_s_ = 0;
  double rest_in_looks_ = 1;
  diagnose::Stragglers last_;
  // Those of the latest look that the one before had too.
  std::vector<diagnose::Straggler> confirmed_;
  std::vector<diagnose::Straggler> named_;
  int looks_without_suspect_ = 0;
  std::optional<Slowness> slowness_;
};

// A host on which one of these ranks was slow before it was moved.
std::optional<std::string> earlier_slow_host(const State& state,
                                             const std::vector<diagnose::Culprit>& culprits);

// Why a restart pays, if it does. It is asked just after a checkpoint, so no work is lost.
// `time_left` is the job's at its slow pace, where that is known.
std::optional<std::string> case_for_restart(const State& state, const Options& options,
                                            const Slowness& slow, std::optional<Seconds> time_left,
                                            double now_s);

}  // namespace shakedown::supervise

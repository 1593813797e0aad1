#pragma once

#include <functional>
#include <future>
#include <optional>
#include <string>

#include "drill/options.h"
#include "job/window.h"
#include "supervise/supervisor.h"
#include "verdict/drill_phases.h"

namespace shakedown::drill {

// Sits beside the supervisor: inflicts the fault once the job is steady, and ends the run once it
// has recovered or cannot.
class DrillWatch final : public supervise::Observer {
 public:
  // It throws, at once or through its future, if the fault could not be inflicted.
  using Fault = std::function<std::future<void>(supervise::Control&)>;

  // `result` comes with what is known beforehand.
  DrillWatch(const DrillOptions& drill, const job::JobSpec& job, Fault fault, DrillResult result);

  void on_event(const JournalEvent& event) override;
  void on_step(const StepRecord& step, double at_s) override;
  void on_turn(supervise::Control& control) override;

  // Once the supervisor has returned.
  DrillResult result(const supervise::Outcome& outcome);
  bool saw_checkpoint() const { return saw_checkpoint_; }

 private:
  bool is_ready_for_fault(double now_s) const;
  void inflict_fault(supervise::Control& control);
  void judge_recovery(double now_s);
  void note_stop(const JournalEvent& event);
  void note_start(const JournalEvent& event);
  void note_ending(const supervise::Outcome& outcome);
  verdict::DrillTimeline timeline() const;
  bool was_interrupted(const verdict::DrillTimeline& seen) const;
  void decide(DrillOutcome outcome, std::optional<std::string> why = std::nullopt);

  DrillOptions drill_;
  verdict::UsefulRule rule_;
  Seconds recovery_limit_;
  job::JobWindow window_;
  Fault fault_;
  std::future<void> inflicted_;
  DrillResult result_;
  // Its times are the journal's until the fault, and count from the fault afterwards.
  verdict::DrillTimeline timeline_;
  std::optional<double> began_s_;
  bool saw_checkpoint_ = false;
  bool stepped_since_checkpoint_ = false;
  std::optional<std::int64_t> checkpoint_step_;
  bool running_ = false;
  bool restarted_ = false;
  bool victim_is_gone_ = false;
  std::size_t steps_judged_ = 0;
  bool decided_ = false;
};

}  // namespace shakedown::drill

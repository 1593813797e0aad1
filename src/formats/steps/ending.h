#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "formats/steps/failure_lines.h"
#include "formats/steps/timeline.h"
#include "records/step_log.h"

namespace shakedown::formats {

// Works out how a run ended, from the lines between and after its steps.
class Ending {
 public:
  // Gives the failure that is certain at once. `so_far` has the line's own step, if it has one.
  std::optional<Failure> read(const JobLine& line, const Timeline& so_far);
  // Gives `outcome`, which may be `log`, its end and the failures that only the whole log can show.
  void conclude(const Timeline& timeline, const StepLog& log, StepLog& outcome) const;

  // Something went wrong after the newest step.
  bool is_in_doubt(const StepLog& log) const;

 private:
  struct Event {
    Sign sign = Sign::none;
    Failure failure;
    // How much the log held by then.
    std::size_t records = 0;
    std::size_t failures = 0;
    // By the line's own clock and by the agent's.
    std::optional<double> written_s;
    std::optional<double> seen_s;
    bool is_after_closing = false;
    // Steps that follow are those of a new start.
    bool is_final = false;
    // The trainer ends itself, between two steps.
    bool is_own_decision = false;
  };

  void follow_steps(const Timeline& so_far);
  void name_exception(const JobLine& line);
  void stop(const Event& event);
  void conclude_stop(const Event& stop, const StepLog& log, StepLog& outcome) const;

  // Failures unless the job outlives them, and those that a restart has confirmed.
  std::vector<Event> doubts_;
  std::vector<Event> confirmed_;
  std::optional<Event> stop_;
  std::size_t restarts_ = 0;
  bool closed_ = false;
  bool in_traceback_ = false;
  // Python has announced the next traceback as one that ends nothing.
  bool ignores_traceback_ = false;
};

}  // namespace shakedown::formats

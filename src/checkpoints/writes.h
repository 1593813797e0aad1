#pragma once

#include <map>

#include "checkpoints/summary.h"
#include "core/units.h"
#include "records/checkpoint.h"

namespace shakedown::checkpoints {

struct Write {
  Checkpoint checkpoint;
  // When it was first seen, by the caller's clock.
  Seconds began{0};
  Seconds took{0};
  // How long training stood still for it.
  Seconds stall{0};
};

// Follows the writing of checkpoints, from looks at their folder and from the job's steps.
class WriteTracker {
 public:
  explicit WriteTracker(std::optional<Seconds> stall_limit) : stall_limit_(stall_limit) {}

  // What the folder holds as the job starts is not being written.
  void start_over(const CheckpointList& list, Seconds now);
  // Returns the writes that have ended well since the last look.
  std::vector<Write> see(const CheckpointList& list, Seconds now);
  void see_step(Seconds now, Seconds step_time);

  // Those that this start has written to and that do not look finished; with `outlived`, only if
  // the job has gone on since.
  CheckpointList unfinished(bool outlived) const;
  // The job may be standing still for a checkpoint.
  bool excuses_silence(Seconds now) const;
  // Also one that is written while the job goes on.
  bool in_flight(Seconds now) const;

 private:
  struct Flight {
    Seconds earliest_start{0};
    Seconds first_seen{0};
    Seconds last_seen{0};
    Seconds last_change{0};
    bool known_unfinished = false;
    int steps = 0;
    int steps_since_change = 0;
    Seconds longest_gap{0};
  };

  Flight flight_of(const std::string& name, const CheckpointList& list, Seconds now) const;
  Write land(const Flight& flight, const Checkpoint& checkpoint, Seconds now);
  static bool seems_over(const Flight& flight);
  bool has_stalled(const Flight& flight, Seconds now) const;

  std::optional<Seconds> stall_limit_;
  std::map<std::string, Checkpoint> known_;
  std::map<std::string, Flight> flights_;
  Seconds last_look_{0};
  std::optional<Seconds> last_step_;
  Seconds step_time_{0};
  std::optional<Seconds> longest_pause_;
};

// What the supervisor knows of the job at this moment.
struct JobProgress {
  bool running = false;
  // The last step that this start of the job has reported.
  std::optional<std::int64_t> step;
  std::optional<Seconds> step_time;
  // Over all starts, for the failure rate.
  int failures = 0;
  Seconds run_time{0};
};

// The last writes that were measured.
struct WriteTimes {
  std::vector<double> write_s;
  std::vector<double> stall_s;

  void add(Seconds write, Seconds stall);
  std::optional<Seconds> longest() const;
};
SHAKEDOWN_FIELDS(WriteTimes, write_s, stall_s)

// Nothing until a write was measured.
std::optional<IntervalAdvice> advise_interval(const WriteTimes& times, const JobProgress& job,
                                              std::optional<Seconds> given_mtbf, std::size_t hosts);
std::string describe(const IntervalAdvice& advice);

}  // namespace shakedown::checkpoints

#pragma once

#include <map>
#include <optional>
#include <string>

#include "supervise/state.h"
#include "supervise/supervisor.h"

// Every decision, as a pure function of the journal's state and the spares' tests.
namespace shakedown::supervise {

enum class Fitness { untested, fit, unfit };

struct SpareView {
  // A spare without an entry is untested.
  std::map<std::string, Fitness> fitness;
  // The provider is bringing one up.
  bool one_is_coming = false;
};

struct Move {
  enum class Kind { record, replace, pause, start, tear_down, judge };
  Kind kind = Kind::pause;
  // To record; for `replace`, once the new hosts are prepared.
  JournalEvents events;
  // For `start`: the back-off, and whether to fall back to an older checkpoint.
  Seconds delay{0};
  bool did_not_load = false;
};

// What follows for hosts from what has happened: a cordon, or its end.
std::optional<JournalEvent> next_consequence(const State& state);

// While the job is not running.
Move next_move(const State& state, const Assignment& assignment, const SpareView& spares,
               double now_s);

JournalEvent cordon_event(const std::string& host, const std::string& reason, bool lost);
JournalEvent ended_event(Ending cause, std::string text, std::string next_step = "");

// For a host that cannot stay: the nearest fit spare, or else what the options allow.
Move fill_vacancy(const State& state, const Assignment& assignment, const SpareView& spares,
                  const Host& lost, double now_s);

// For a host that is only suspected. Nothing if it had better stay.
std::optional<Move> stand_in_for(const State& state, const Assignment& assignment,
                                 const SpareView& spares, const Host& suspect);

}  // namespace shakedown::supervise

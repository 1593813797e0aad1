#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/units.h"
#include "diagnose/culprit.h"
#include "job/last_words.h"
#include "records/journal.h"

// All that the supervisor remembers. It follows from the journal alone.
namespace shakedown::supervise {

using job::Trouble;

constexpr Seconds longest_awaited_outage{600};

struct CheckpointSeen {
  std::string name;
  std::optional<std::int64_t> step;
  // Unknown for one that a start found.
  std::optional<double> at_s;
};
SHAKEDOWN_FIELDS(CheckpointSeen, name, step, at_s)

// One start of the job.
struct Attempt {
  double started_s = 0;
  std::vector<std::string> hosts;
  // The digest of its command, which each supervisor seals anew.
  std::string job;
  std::optional<std::string> resumed_from;
  std::int64_t resumed_step = 0;
  bool falls_back = false;
  // When the work on its first step began, and the step before that.
  std::optional<double> working_since_s;
  std::optional<std::int64_t> step_before;
  std::optional<double> last_checkpoint_s;
  double checkpoint_s = 0;
  // The latest few.
  std::vector<CheckpointSeen> checkpoints;
  bool progressed = false;

  std::optional<JournalEvent> stopped;
  StopDetails stop_details;
  std::optional<JournalEvent> torn_down;
  std::optional<JournalEvent> blamed;
  BlameDetails blame_details;
  Trouble trouble = Trouble::none;
  // The job's own words for it.
  std::string reason;
  // Since when each start has met an outage.
  std::optional<double> outage_since_s;
  // The trouble is one that passes, so the next start uses up no retry.
  bool is_excused = false;
  // An earlier supervisor has drawn the consequences of its end.
  bool closed = false;

  std::optional<StopCause> stop_cause() const {
    return stopped ? stopped->stop_cause() : std::nullopt;
  }
  std::optional<Blame> blame() const { return blamed ? blamed->blame() : std::nullopt; }
  bool has_failed() const { return stopped && stopped->is_failure(); }
  // By a failure that no proven fault of a host explains.
  bool costs_a_restart() const;
};

struct Cordon {
  Host host;
  std::string reason;
  // It may come back.
  bool was_lost = false;
};

// A host that left the job though it tests healthy.
struct Suspicion {
  Host host;
  std::string reason;
  std::size_t position = 0;
  std::string signature;
  // How long the job must run without it before that proves anything.
  double must_outlast_s = 0;
  bool proven = false;
  bool refuted = false;
};

// How two kinds of failure are known again.
inline const std::string killed_signature = "status 137";
inline const std::string stopped_signature = "was stopped";
// And two that may be a host's or a rank's, which moving the rank tells apart.
inline const std::string hang_signature = "held the others up";
inline const std::string slow_signature = "slowed the others down";

// How far the job had come. Where its names count epochs, the steps may begin again in each.
struct CheckpointPosition {
  std::optional<std::int64_t> epoch;
  std::optional<std::int64_t> step;

  auto operator<=>(const CheckpointPosition&) const = default;
};

struct State {
  std::string run;
  std::string job;
  std::optional<double> began_s;
  double latest_s = 0;
  Hosts given_hosts;
  Hosts given_spares;

  // In rank order. One that is cordoned or benched leaves a vacancy.
  Hosts hosts;
  Hosts spares;
  std::vector<Cordon> cordons;
  std::vector<Suspicion> suspicions;
  // By signature, then host: how often it was the first to fail in that way.
  std::map<std::string, std::map<std::string, int>> strikes;
  // Positions and signatures that have followed the job to another host.
  std::set<std::pair<std::size_t, std::string>> job_faults;

  std::vector<Attempt> attempts;
  CheckpointPosition best_checkpoint;
  std::optional<std::int64_t> best_step_before;
  bool has_checkpointed = false;
  int restarts_without_progress = 0;
  bool fell_back_since_progress = false;
  // What NCCL was last seen to use.
  std::optional<std::string> transport;
  // Since the budget was last spent.
  int failures = 0;
  std::optional<double> waiting_since_s;
  // What slows the job now, and when its hosts are taken away.
  std::optional<std::string> slowdown;
  std::optional<double> deadline_s;
  std::optional<JournalEvent> ended;

  bool has_stepped() const;
  bool is_cordoned(const std::string& host) const;
  bool is_benched(const std::string& host) const;
  bool is_out(const std::string& host) const { return is_cordoned(host) || is_benched(host); }
  std::size_t position_of(const std::string& host) const;
};

void take_in(State& state, const JournalEvent& event);
State state_after(const JournalEvents& events);

inline std::vector<diagnose::Culprit> culprits_in(const JournalEvent& event) {
  return event.details.value("culprits", std::vector<diagnose::Culprit>{});
}

// The job was stopped on purpose.
inline bool is_meant(std::optional<StopCause> cause) {
  return cause == StopCause::interrupted || cause == StopCause::deadline;
}

bool has_host(const Hosts& hosts, const std::string& name);

}  // namespace shakedown::supervise

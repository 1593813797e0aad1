#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/host.h"
#include "core/json.h"

// The supervisor's journal, DIR/journal.jsonl, is a stored format: every later release opens it.
// Kinds and keys are only ever added. A reader passes over those that it does not know, and the
// format's number rises only when that would no longer be safe.
namespace shakedown {

constexpr int journal_format = 1;

// The kinds of event, each with the keys that it fills beside at_s and text.
namespace event_kind {
// A supervisor takes over: format, version, run, job, hosts, spares.
inline const std::string began = "began";
// The job is about to start: attempt, hosts, and the checkpoint and step it should resume from;
// details.falls_back, if a newer one did not load.
inline const std::string started = "started";
// A new supervisor found this start still running, and carries on with it: attempt.
inline const std::string adopted = "adopted";
// The supervisor's connection to a host broke, or was made again.
inline const std::string connection = "connection";
// This start's first step: step; since_s, when the work on it began; details.transport.
inline const std::string stepping = "stepping";
// A checkpoint is finished: checkpoint, step, took_s (how long it held up the steps), details.
// Other kinds that begin with "checkpoint-" or "deadline" have details alone.
inline const std::string checkpoint = "checkpoint";
// A lasting slowdown: details.ratio.
inline const std::string slowed = "slowed";
// This start is over. cause; host, the first to show it; step, the last; since_s, when useful work
// ended; in details: step_time_s, longest_gap_s, longest_pause_s, total_steps and transport.
inline const std::string stopped = "stopped";
// Its processes are known to be gone on every host: details.symptoms.
inline const std::string torn_down = "torn-down";
// What the evidence says: cause, a `blame`; hosts, the guilty or suspect; details.signature.
inline const std::string blamed = "blamed";
// host leaves the job on suspicion; it is later cordoned or cleared.
inline const std::string benched = "benched";
inline const std::string cordoned = "cordoned";
// host is a spare again.
inline const std::string cleared = "cleared";
// A spare's preflight changed its standing: host; cause, a health state.
inline const std::string tested = "tested";
// hosts are new spares, from the provider or the spares file.
inline const std::string acquired = "acquired";
// new_host takes the ranks of host. hosts, the new order; took_s, its preparation, if it had any;
// details.in_zone.
inline const std::string replaced = "replaced";
// The job goes on with these hosts alone.
inline const std::string shrunk = "shrunk";
// The same hosts in a new order.
inline const std::string reordered = "reordered";
// For a spare to take the place of host.
inline const std::string waiting = "waiting";
// The supervisor leaves: cause, an `ending`.
inline const std::string ended = "ended";
}  // namespace event_kind

// Why a start is over.
namespace stop_cause {
// These four are failures.
inline const std::string crash = "crash";
inline const std::string host_lost = "host-lost";
inline const std::string hang = "hang";
inline const std::string slowdown = "slowdown";
inline const std::string transport = "transport";
// The loss has been NaN since details.first_nan_step.
inline const std::string diverged = "diverged";
inline const std::string finished = "finished";
inline const std::string deadline = "deadline";
inline const std::string interrupted = "interrupted";
// Written by the next supervisor.
inline const std::string supervisor_lost = "supervisor-lost";

inline bool is_failure(const std::string& cause) {
  return cause == crash || cause == host_lost || cause == hang || cause == slowdown;
}
}  // namespace stop_cause

namespace blame {
// Lost, or failed a test.
inline const std::string guilty = "guilty";
// First to fail, or stopped, though it tests healthy.
inline const std::string suspect = "suspect";
// The failure followed the job to another host.
inline const std::string job = "job";
inline const std::string nobody = "nobody";
}  // namespace blame

namespace ending {
inline const std::string finished = "finished";
// The restart budget is spent.
inline const std::string gave_up = "gave-up";
inline const std::string no_spare = "no-spare";
inline const std::string transport = "transport";
inline const std::string deadline = "deadline";
inline const std::string interrupted = "interrupted";
inline const std::string error = "error";
// A lasting NaN.
inline const std::string diverged = "diverged";
// Megatron's own check of a result failed.
inline const std::string invalid_result = "invalid-result";

// The job itself cannot go on.
inline bool is_rejection(const std::string& cause) {
  return cause == gave_up || cause == transport || cause == diverged || cause == invalid_result;
}
}  // namespace ending

struct JournalEvent {
  std::string event;
  // By the supervisor's clock, in seconds since 1970. It never steps back.
  double at_s = 0;
  // For people.
  std::string text;
  std::optional<std::string> cause;
  std::optional<std::string> host;
  std::optional<std::string> new_host;
  Hosts hosts;
  Hosts spares;
  // From 1.
  std::optional<int> attempt;
  std::optional<std::int64_t> step;
  std::optional<std::string> checkpoint;
  std::optional<double> since_s;
  std::optional<double> took_s;
  std::optional<int> format;
  std::optional<std::string> version;
  // Marks the job's processes.
  std::optional<std::string> run;
  // A digest of the command, which may itself hold secrets.
  std::optional<std::string> job;
  Json details = Json::object();
};
SHAKEDOWN_FIELDS(JournalEvent, event, at_s, text, cause, host, new_host, hosts, spares, attempt,
                 step, checkpoint, since_s, took_s, format, version, run, job, details)

using JournalEvents = std::vector<JournalEvent>;

}  // namespace shakedown

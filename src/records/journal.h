#pragma once

#include <cstdint>
#include <map>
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
SHAKEDOWN_ENUM(
    EventKind,
    // Of a later release.
    unknown,
    // A supervisor takes over: format, version, run, job, hosts, spares.
    began,
    // The job is about to start: attempt, hosts, and the checkpoint and step it should resume from;
    // details.falls_back, if a newer one did not load.
    started,
    // A new supervisor found this start still running, and carries on with it: attempt.
    adopted,
    // The supervisor's connection to a host broke, or was made again.
    connection,
    // This start's first step: step; since_s, when the work on it began; details.transport.
    stepping,
    // A checkpoint is finished: checkpoint, step, took_s (how long it held up the steps), details.
    checkpoint,
    // These have details alone.
    checkpoint_asked, checkpoint_interval, checkpoint_durable, checkpoint_restored,
    checkpoint_set_aside, checkpoint_put_back, checkpoint_problem, deadline, deadline_at_risk,
    deadline_met, deadline_missed,
    // A lasting slowdown: step and since_s, where it began; details.ratio, details.culprits.
    slowed,
    // It has passed.
    sped_up,
    // No step comes, and a rank holds the others up. The job is left running: host;
    // details.culprits, .summary, and .evidence, a folder in --out. A hang's `stopped` has those
    // too.
    stalled,
    // This start is over. cause, a StopCause; host, the first to show it; step, the last; since_s,
    // when useful work ended; StopDetails.
    stopped,
    // Its processes are known to be gone on every host: details.symptoms.
    torn_down,
    // What the evidence says: cause, a Blame; hosts, the guilty or suspect; BlameDetails.
    blamed,
    // host leaves the job on suspicion; it is later cordoned or cleared.
    benched, cordoned,
    // host is a spare again.
    cleared,
    // A spare's preflight changed its standing: host; cause, a health state.
    tested,
    // hosts are new spares, from the provider or the spares file.
    acquired,
    // new_host takes the ranks of host. hosts, the new order; took_s, its preparation, if it had
    // any; details.in_zone.
    replaced,
    // The job goes on with these hosts alone.
    shrunk,
    // The same hosts in a new order.
    reordered,
    // For a spare to take the place of host.
    waiting,
    // The supervisor leaves: cause, an Ending.
    ended)

// Why a start is over.
SHAKEDOWN_ENUM(StopCause,
               // These four are failures.
               crash, host_lost, hang, slowdown, transport,
               // The loss has been NaN since first_nan_step.
               diverged, finished, deadline, interrupted,
               // Written by the next supervisor.
               supervisor_lost)

SHAKEDOWN_ENUM(Blame,
               // Lost, or failed a test.
               guilty,
               // First to fail, or stopped, though it tests healthy.
               suspect,
               // The failure followed the job to another host.
               job, nobody)

SHAKEDOWN_ENUM(Ending, finished,
               // The restart budget is spent.
               gave_up, no_spare, transport, deadline, interrupted, error,
               // A lasting NaN.
               diverged,
               // Megatron's own check of a result failed.
               invalid_result)

struct StopDetails {
  std::optional<double> step_time_s;
  double longest_gap_s = 0;
  double longest_pause_s = 0;
  std::optional<std::int64_t> total_steps;
  std::optional<std::string> transport;
  // That a hang exceeded.
  Sometimes<Seconds> limit;
  Sometimes<std::int64_t> first_nan_step;
  // It finished before its last step.
  Sometimes<bool> is_early;
  Sometimes<std::string> next_step;
};
SHAKEDOWN_FIELDS(StopDetails, step_time_s, longest_gap_s, longest_pause_s, total_steps, transport,
                 limit, first_nan_step, is_early, next_step)

struct BlameDetails {
  // How a suspect failed, to know it again.
  std::string signature;
  // By guilty host.
  std::map<std::string, std::string> reasons;
  std::vector<std::string> lost;
};
SHAKEDOWN_FIELDS(BlameDetails, signature, reasons, lost)

struct JournalEvent {
  EventKind event = EventKind::unknown;
  // By the supervisor's clock, in seconds since 1970. It never steps back.
  double at_s = 0;
  // For people.
  std::string text;
  // The name of a value of its kind's own enum.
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

  std::optional<StopCause> stop_cause() const { return named<StopCause>(cause.value_or("")); }
  std::optional<Blame> blame() const { return named<Blame>(cause.value_or("")); }
  std::optional<Ending> ending() const { return named<Ending>(cause.value_or("")); }

  // Of a `stopped`.
  bool is_failure() const {
    using enum StopCause;
    const std::optional<StopCause> why = stop_cause();
    return why == crash || why == host_lost || why == hang || why == slowdown;
  }
  // Of an `ended`: the job itself cannot go on.
  bool is_rejection() const {
    using enum Ending;
    const std::optional<Ending> why = ending();
    return why == gave_up || why == transport || why == diverged || why == invalid_result;
  }
};
SHAKEDOWN_FIELDS(JournalEvent, event, at_s, text, cause, host, new_host, hosts, spares, attempt,
                 step, checkpoint, since_s, took_s, format, version, run, job, details)

using JournalEvents = std::vector<JournalEvent>;

}  // namespace shakedown

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"
#include "core/units.h"
#include "os/clock.h"

// An agent speaks JSON Lines over a line: the standard streams of one launcher after another.
// It is told, under "op":
//   attach {controller, clock_s, replies, output}; beat {clock_s, replies, output}; bye;
//   task {id, name, arguments}; start {id, spec}; stop {id, grace_s}; hold {terms};
//   join {address, port}
// and says, under "event":
//   hello {greeting}; beat {clock_s, orders, ring (under a job's terms)}; result {id, value};
//   failure {id, cause, next_step}; line {id, at_s, stderr, text}; end {id, at_s, status}
//
// Orders, replies (result, failure) and output (line, end) are each numbered by "n", and kept
// until a beat confirms them, so a new line loses and doubles nothing. The controller's beat
// gives back the agent's own clock, so a beat that comes late prolongs no lease.
namespace shakedown::agent {

constexpr Seconds beat_interval{0.5};
// An agent with nothing to do waits this long for a new line.
constexpr Seconds default_lease{60};
// Unless it is given other terms, an agent that hears nothing for this long ends all that it
// started, and exits.
constexpr Seconds default_unattended_limit{600};
// The times of a host's lines are at least this far apart, so that each is known by its time.
constexpr double least_line_gap_s = 3e-6;

// What an agent says when it starts.
struct HostFacts {
  std::string version;
  // As the host calls itself.
  std::string hostname;
  // Where the agent's binary is, and the programs that MPI stages need.
  std::string executable;
  std::optional<std::string> mpi_worker;
  std::optional<std::string> mpirun;
  // For the user's command line: bash where there is one.
  std::string shell;
  int cpus = 0;
  bool is_root = false;
  // The same on hosts that share a kernel, as the lab's do.
  std::string boot_id;
};
SHAKEDOWN_FIELDS(HostFacts, version, hostname, executable, mpi_worker, mpirun, shell, cpus, is_root,
                 boot_id)

// The first words on each line.
struct Greeting {
  HostFacts facts;
  // Tells this agent from an earlier one on the host.
  std::string agent;
  // It outlives its line.
  bool stays = false;
  // The same for agents that share a loopback interface.
  std::string network;
  double clock_s = 0;
  // The job that it holds, and the processes that it has started for it, in order.
  std::string job;
  std::vector<std::uint64_t> processes;
};
SHAKEDOWN_FIELDS(Greeting, facts, agent, stays, network, clock_s, job, processes)

// How long an agent goes on without the controller.
struct HoldTerms {
  // Empty: none.
  std::string job;
  // The new controller takes over the old one's processes. Otherwise they are killed.
  bool adopts = false;
  double unattended_limit_s = default_unattended_limit.count();
  // Once it has heard from neither the controller nor both neighbours for this long, it ends.
  double silence_limit_s = 0;
  // Otherwise that applies only once the ring has been whole.
  bool is_fenced = false;
  // Its processes get no grace, and end in time even if the agent is stopped.
  bool is_strict = false;
  // Names these terms in the agent's beats, and is the ring's password.
  std::string token;
  bool has_ring = false;
  bool ring_is_on_loopback = false;
};
SHAKEDOWN_FIELDS(HoldTerms, job, adopts, unattended_limit_s, silence_limit_s, is_fenced, is_strict,
                 token, has_ring, ring_is_on_loopback)

// An agent's view of its place in the ring.
struct RingReport {
  std::string token;
  // Where the previous neighbour may connect.
  std::optional<std::uint16_t> port;
  bool is_whole = false;
  // Why it has left the ring, for good.
  std::optional<std::string> fault;
  // Since it heard from each neighbour.
  double previous_silent_s = 0;
  double next_silent_s = 0;
  // Since any host of the ring printed a line that could not reach the controller.
  std::optional<double> unheard_output_s;
};
SHAKEDOWN_FIELDS(RingReport, token, port, is_whole, fault, previous_silent_s, next_silent_s,
                 unheard_output_s)

// Stamps the job's lines and the monitor's samples alike. It starts at the wall clock and is then
// steady, so that a stepped system clock cannot pass for a stall.
inline double clock_s() {
  static const double origin_s = os::wall_clock_s() - os::steady_now().count();
  return origin_s + os::steady_now().count();
}

}  // namespace shakedown::agent

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "fleet/agent/protocol.h"
#include "fleet/launcher.h"
#include "os/process.h"

namespace shakedown::fleet {

using RequestId = std::uint64_t;
using ProcessId = std::uint64_t;

struct OutputLine {
  ProcessId process = 0;
  // By the clock of the process's host.
  double at_s = 0;
  bool on_stderr = false;
  std::string text;
};

// Comes after the process's last line, once all that it started is gone too.
struct ProcessEnd {
  ProcessId process = 0;
  double at_s = 0;
  os::ExitStatus status;
};

// The host's agent ended, or could not be reached again. Its processes report nothing more.
struct HostLost {
  std::string cause;
};

struct Event {
  std::string host;
  std::variant<OutputLine, ProcessEnd, HostLost> what;
};

// What is known of why a host was lost.
enum class LossKind {
  // Its agent ended and it refuses a new one, or it has rebooted.
  died,
  // Its neighbours lost it too.
  cut_off,
  // We cannot reach it, and nobody could say more.
  unexplained,
  // The host is known to be alive, or we could reach no other either.
  ours
};

struct Loss {
  // Words to follow the host's name.
  std::string why;
  LossKind kind = LossKind::unexplained;
  // Rather than its agent or launcher ending.
  bool fell_silent = false;
  // A mistyped name, a refused login, a missing launcher or a binary that does not suit the host:
  // the user can mend it, and it is nothing to hold against the host.
  bool is_our_setup = false;
  // Where more is known than that the host cannot be reached.
  std::string cure;
};

// How a job outlives our connection to it.
struct JobTerms {
  // Tells it from other jobs and starts.
  std::string name;
  Hosts hosts;
  // One of these stands by in the ring, so that the loss of all the job's hosts is seen too.
  Hosts witnesses;
  // It must never run twice: a host that loses both us and its neighbours kills its share.
  bool is_exclusive = false;
  // How long it goes on without us, and so how long we wait for a host that is known to be alive.
  Seconds unattended_limit = agent::default_unattended_limit;
};

struct FleetOptions {
  // For a host's agent to start and greet.
  Seconds start_limit{30};
  // A host that is silent for this long, though we tried to connect again, is lost.
  Seconds silence_limit{10};
  // A host that cannot be reached counts as lost, instead of being an error.
  bool keep_going = false;
  // While no host at all answers, none is lost for this long.
  Seconds outage_limit{0};
  // Whatever an earlier fleet of this name left running is ended. Empty: a new name.
  std::string name;
};

// One agent on each host. Every wait has a deadline, and every error names its host. A connection
// that breaks is made again, and loses nothing.
class Fleet {
 public:
  // Throws if a host cannot be reached.
  Fleet(const Launcher& launcher, const Hosts& hosts, const FleetOptions& options = {});
  // Ends the agents, and with them all that they started.
  ~Fleet();

  const agent::HostFacts& facts(const std::string& host) const;
  // With the address at which the others reach it now, so ask before Host::reach_at(). Only a
  // pod's address is not known beforehand, and it changes when the pod is replaced.
  Host addressed(Host host) const;
  Hosts addressed(Hosts hosts) const;
  bool is_lost(const std::string& host) const;
  // What became of the host, if it is lost.
  std::optional<Loss> why_lost(const std::string& host) const;
  std::optional<Error> loss(const std::string& host) const;
  std::optional<LossKind> loss_kind(const std::string& host) const;
  // It is not lost, but does not answer just now.
  bool is_away(const std::string& host) const;
  // The job may have printed what has not reached us, so its silence proves nothing.
  bool is_deaf() const;
  // Sentences on connections that broke or were made again.
  std::vector<std::string> take_news();
  // Throws if this machine could not start a launcher for want of descriptors, processes or memory.
  void require_own_resources() const;

  // Starts an agent on a new host, or again on a lost one, and returns at once. The host becomes
  // ready, or else lost.
  void connect(const std::string& host, std::optional<Seconds> start_limit = std::nullopt);
  bool is_ready(const std::string& host) const;

  // Before the first host. From now on the agents outlive this process, and those that an earlier
  // fleet of this name left keep their job until adopt(), hold() or release().
  void succeed(const std::string& name);
  // Returns the earlier limits.
  std::pair<Seconds, Seconds> set_limits(Seconds silence, Seconds outage);

  // For the processes that are started from now on. Their agents watch each other, so a host that
  // only we cannot reach is not lost.
  void hold(const JobTerms& terms);
  // The job that an earlier fleet left on this host.
  std::string inherited_job(const std::string& host) const;
  // As hold(), for the inherited job. Until the next event is taken, start() gives a host's
  // processes in their first order, and starts nothing. A host's lines up to its time in
  // `saved_until_s` are passed over.
  void adopt(const JobTerms& terms, const std::map<std::string, double>& saved_until_s);
  // The job is to end: a host that we cannot reach now kills its share by itself.
  void stop_vouching();
  void release();
  // Takes every host that is away for lost.
  void stop_waiting();
  // How much longer a lost host's processes may live.
  Seconds lease_left(const std::string& host) const;
  bool fell_silent(const std::string& host) const;

  // Starts one of the agent's tasks. Tasks run side by side.
  RequestId ask(const std::string& host, const std::string& task, const Json& arguments);
  // await() would not wait.
  bool is_answered(RequestId request) const;
  // Throws if the task failed, its host is lost or the deadline passes. A deadline of 5 s or more
  // begins anew after a lost connection.
  Json await(RequestId request, const os::Deadline& deadline);
  Json call(const std::string& host, const std::string& task, const Json& arguments,
            Seconds limit = Seconds{30});

  // Returns at once. A program that cannot start ends with code 127, after a line that says why.
  ProcessId start(const std::string& host, const os::ProcessSpec& spec);
  // Nothing once the deadline has passed.
  std::optional<Event> next_event(const os::Deadline& deadline);
  // Ends the processes and all that they started: SIGTERM, then SIGKILL after `grace`. Returns
  // once each is confirmed gone or its host is lost, with the events that came meanwhile.
  std::vector<Event> stop(const std::vector<ProcessId>& processes, Seconds grace);

 private:
  void give_terms(JobTerms terms, const std::map<std::string, double>* adopted_until_s);

  struct State;
  std::unique_ptr<State> state_;
};

// Throws unless this process may open the files that so many more hosts need.
void require_descriptors_for(std::size_t hosts);

}  // namespace shakedown::fleet

#pragma once

#include <poll.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/secrets.h"
#include "fleet/agent/backlog.h"
#include "os/process.h"

namespace shakedown::agent {

// The processes that an agent has started, each under a keeper, and their output.
class KeptProcesses {
 public:
  explicit KeptProcesses(std::string executable) : executable_(std::move(executable)) {}

  // With a lease, the keeper kills it unless that is renewed. Only a job's floods are thinned.
  void start(std::uint64_t id, os::ProcessSpec spec, std::optional<Seconds> lease, bool is_job);
  void stop(std::uint64_t id, Seconds grace);
  void renew_leases(Seconds lease);
  // Returns once they are gone, and forgets their output. Nothing: the keepers' own grace.
  void end_all(std::optional<Seconds> grace);
  bool empty() const { return processes_.empty(); }

  // While the controller keeps taking output, a process that outruns it is made to wait. Otherwise
  // none is: a job must not stand still for us.
  void watch(std::vector<pollfd>& watched, bool is_being_read) const;
  // Returns whether there was a new line.
  bool relay(bool is_being_read);
  Backlog& backlog() { return backlog_; }

 private:
  struct Kept {
    explicit Kept(const os::ProcessSpec& spec)
        : keeper(spec), cleaner(cleaner_for(spec.argv, spec.env)) {}

    os::Process keeper;
    SecretCleaner cleaner;
    bool is_leased = false;
    std::optional<FloodGate> gate;
    std::string pending_output;
    std::string pending_errors;
  };

  bool must_wait(const Kept& process, bool is_being_read) const;
  // Returns whether more may be waiting.
  bool relay_stream(std::uint64_t id, Kept& process, bool on_stderr);
  // Returns whether the process has ended.
  bool relay_process(std::uint64_t id, Kept& process, bool is_being_read);

  std::string executable_;
  std::map<std::uint64_t, Kept> processes_;
  Backlog backlog_;
  bool has_new_line_ = false;
};

}  // namespace shakedown::agent

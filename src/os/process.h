#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "core/host.h"
#include "os/clock.h"
#include "os/descriptor.h"

namespace shakedown::os {

struct ProcessSpec {
  // The program is looked for along PATH.
  std::vector<std::string> argv;
  // Added to the inherited environment.
  Environment env;
  // Empty: the parent's.
  std::string directory;
};
SHAKEDOWN_FIELDS(ProcessSpec, argv, env, directory)

struct ExitStatus {
  // As a shell gives it: 128 + N after signal N.
  int code = 0;
  std::optional<int> signal;

  static ExitStatus from_wait_status(int status);
};
SHAKEDOWN_FIELDS(ExitStatus, code, signal)

// "exited with code 3", "was killed by signal 9 (Killed)".
std::string describe(const ExitStatus& status);

// A child in a session of its own, with pipes to its three standard streams. Its process group
// is killed with this object.
class Process {
 public:
  // Throws if the program cannot be started.
  explicit Process(const ProcessSpec& spec);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t id() const { return id_; }
  // Does nothing once the child has been waited for.
  void signal(int number) const;
  // Nothing if it is still running at the deadline.
  std::optional<ExitStatus> wait(const Deadline& deadline);
  void make_streams_non_blocking() const;

  Descriptor input;
  Descriptor output;
  Descriptor errors;

 private:
  pid_t id_ = -1;
  std::optional<ExitStatus> status_;
};

struct Finished {
  // Nothing if it was killed at the deadline.
  std::optional<ExitStatus> status;
  std::string output;
  std::string errors;

  bool succeeded() const { return status && status->code == 0; }
};
SHAKEDOWN_FIELDS(Finished, status, output, errors)

// Runs a short command to its end. Throws only if it cannot be started.
Finished run(const ProcessSpec& spec, Seconds limit, std::string_view input = {});

// Replaces this process. Returns only if it cannot, with errno set.
void become(std::vector<std::string> command);

// For the calling thread, where the time that it takes to wake would count as the network's.
void ask_for_prompt_wakeups();

}  // namespace shakedown::os

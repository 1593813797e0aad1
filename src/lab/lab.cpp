#include "lab/lab.h"

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "lab/child.h"
#include "lab/parts.h"
#include "os/process.h"

namespace shakedown::lab {
namespace {

// The lab's first process is the first of a process namespace: when it ends, the kernel ends
// all the others, and with them go the networks and the mounts.
constexpr int lab_namespaces =
    CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWUTS | CLONE_NEWIPC;

// Returns the relay's process id.
pid_t build_lab(const LabSpec& spec) {
  take_identity(login_name);
  const std::vector<LabHost> hosts = hosts_of(spec);
  mount_lab_files(hosts);
  std::vector<RunningHost> running;
  running.reserve(hosts.size());
  for (const LabHost& host : hosts) running.push_back({host, start_host(host)});
  wire_network(spec, running);
  start_storage_server();
  return start_relay(spec);
}

// Holds back child exits and the signals to pass on, for next() to take one by one.
class HeldSignals {
 public:
  HeldSignals() {
    sigaddset(&held_, SIGCHLD);
    ::sigprocmask(SIG_BLOCK, &held_, &before_);
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() { release(); }

  void release() const { ::sigprocmask(SIG_SETMASK, &before_, nullptr); }

  siginfo_t next() const {
    siginfo_t signal{};
    while (::sigwaitinfo(&held_, &signal) < 0) {
    }
    return signal;
  }

 private:
  sigset_t held_ = signals_to_pass_on();
  sigset_t before_{};
};

pid_t start_lab_command(const std::vector<std::string>& command, const HeldSignals& signals) {
  const pid_t id = ::fork();
  if (id < 0) throw os::system_error("start the command", namespace_advice());
  if (id > 0) return id;
  const std::string path = (state_folder / "bin").string() + ":" +
                           os::environment_value("PATH").value_or("/usr/bin:/bin");
  ::setenv("PATH", path.c_str(), 1);
  ::setenv("SHAKEDOWN_LAB_HOSTS", hosts_file_path.c_str(), 1);
  std::signal(SIGPIPE, SIG_DFL);
  signals.release();
  become(command);
}

int await_lab_command(pid_t command, pid_t relay, const HeldSignals& signals) {
  while (true) {
    const siginfo_t signal = signals.next();
    // Any other went to the whole process group, so the command has it already.
    if (signal.si_code == SI_QUEUE) ::kill(command, signal.si_signo);
    int status = 0;
    for (pid_t ended = 0; (ended = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      const os::ExitStatus exit = os::ExitStatus::from_wait_status(status);
      if (ended == command) return exit.code;
      if (ended == relay) {
        throw could_not_run("the relay between the zones " + os::describe(exit),
                            "start the lab again");
      }
    }
  }
}

int await_lab(pid_t first_process, const HeldSignals& signals) {
  int status = 0;
  while (::waitpid(first_process, &status, WNOHANG) == 0) {
    const siginfo_t signal = signals.next();
    // The terminal sends these to the command itself.
    const bool typed =
        signal.si_code == SI_KERNEL && (signal.si_signo == SIGINT || signal.si_signo == SIGQUIT);
    if (signal.si_signo != SIGCHLD && !typed) ::sigqueue(first_process, signal.si_signo, {});
  }
  return os::ExitStatus::from_wait_status(status).code;
}

}  // namespace

std::optional<std::string> why_unavailable() {
  const LabSpec smallest{.hosts_per_zone = 1};
  try {
    const pid_t trial = start_child({.namespaces = lab_namespaces,
                                     .set_up = [&] { build_lab(smallest); },
                                     .serve = [] { return 0; }});
    ::waitpid(trial, nullptr, 0);
  } catch (const Error& error) {
    return std::string(error.what()) + "; " + error.next_step;
  }
  return std::nullopt;
}

int run(const LabSpec& spec, const std::vector<std::string>& command) {
  fill_closed_streams();
  // If our caller ignored it, exit codes would be lost.
  std::signal(SIGCHLD, SIG_DFL);
  const HeldSignals signals;
  pid_t relay = -1;
  const auto serve = [&] {
    // A signal during the set-up came before there was a command to receive it.
    sigset_t early;
    ::sigpending(&early);
    for (const int number : {SIGINT, SIGQUIT}) {
      if (sigismember(&early, number) == 1) return 128 + number;
    }
    return await_lab_command(start_lab_command(command, signals), relay, signals);
  };
  const pid_t first_process = start_child(
      {.namespaces = lab_namespaces, .set_up = [&] { relay = build_lab(spec); }, .serve = serve});
  return await_lab(first_process, signals);
}

}  // namespace shakedown::lab

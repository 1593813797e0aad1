// `keep` runs a command, and exits as it did once nothing that it started is left: daemons and
// processes in other sessions included. A line on standard input (the grace in seconds) or the
// end of that input ends them all, so a job cannot outlive even an agent that was killed.
// With a lease, which a line "lease SECONDS" renews, so does its lapse; and what ends unasked gets
// no grace, because another copy of the job may be about to start.

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "core/text.h"
#include "fleet/agent/commands.h"
#include "os/descendants.h"
#include "os/line_buffer.h"
#include "os/process.h"
#include "os/signals.h"

namespace shakedown::agent {
namespace {

constexpr Seconds unasked_grace{2};
// A `tee` behind the command needs a moment to pass on its last lines.
constexpr Seconds straggler_grace{0.2};

[[noreturn]] void become_command(const std::vector<std::string>& command) {
  // A group of its own, so that its `kill 0` spares the keeper.
  ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  os::reset_signals();
  os::become(command);
  os::write_all(STDERR_FILENO,
                fmt::format("cannot start {}: {}\n", command[0], std::strerror(errno)));
  ::_exit(127);
}

class Keeper {
 public:
  Keeper(const std::vector<std::string>& command, std::optional<Seconds> lease) : child_(::fork()) {
    if (lease) lease_end_.emplace(*lease);
    if (child_ == 0) become_command(command);
    if (child_ < 0) throw os::system_error("start a process", "raise the limit (ulimit -u)");
  }

  os::ExitStatus run() {
    const Seconds grace = wait_for_end_or_order();
    if (!wait_until_childless(status_ ? straggler_grace : Seconds{0})) {
      if (grace > Seconds{0}) {
        os::signal_descendants(SIGTERM);
        os::signal_descendants(SIGCONT);
      }
      for (Seconds wait = grace; !wait_until_childless(wait); wait = Seconds{0.05}) {
        os::signal_descendants(SIGKILL);
      }
    }
    // Trainers save and exit with 0 on SIGTERM, though they are not finished.
    if (evicted_by_ && status_.value().code == 0) return {128 + *evicted_by_, evicted_by_};
    return status_.value();
  }

 private:
  // Returns whether any child is left.
  bool reap() {
    int status = 0;
    pid_t ended = 0;
    while ((ended = ::waitpid(-1, &status, WNOHANG)) > 0) {
      if (ended == child_) status_ = os::ExitStatus::from_wait_status(status);
    }
    return ended == 0;
  }

  // Returns the grace for whatever is left.
  Seconds wait_for_end_or_order() {
    const Seconds unasked = lease_end_ ? Seconds{0} : unasked_grace;
    while (reap() && !status_) {
      std::array<pollfd, 2> watched{{{STDIN_FILENO, POLLIN, 0}, {signals_.fd(), POLLIN, 0}}};
      ::poll(watched.data(), watched.size(), lease_end_ ? lease_end_->left_ms() : -1);
      if (lease_end_ && lease_end_->passed()) return unasked;
      if (watched[0].revents != 0) {
        if (!os::read_some(STDIN_FILENO, orders_)) return unasked;
        if (const std::optional<Seconds> grace = obey_orders()) return *grace;
      }
      for (const int signal : signals_.take()) {
        if (signal == SIGCHLD) continue;
        evicted_by_ = signal;
        return unasked;
      }
    }
    return status_ && status_->code == 0 ? unasked_grace : unasked;
  }

  // Returns the grace, once told to stop.
  std::optional<Seconds> obey_orders() {
    constexpr std::string_view renewal = "lease ";
    std::optional<Seconds> grace;
    os::take_lines(orders_, [&](std::string_view line) {
      if (line.starts_with(renewal)) {
        lease_end_.emplace(Seconds{parse_finite(line.substr(renewal.size())).value_or(0)});
      } else {
        grace = Seconds{parse_finite(trim(line)).value_or(unasked_grace.count())};
      }
    });
    return grace;
  }

  bool wait_until_childless(Seconds limit) {
    const os::Deadline deadline{limit};
    while (reap()) {
      if (deadline.passed()) return false;
      pollfd watched{signals_.fd(), POLLIN, 0};
      ::poll(&watched, 1, deadline.left_ms());
      signals_.take();
    }
    return true;
  }

  os::SignalQueue signals_{SIGCHLD, SIGTERM, SIGHUP, SIGINT};
  pid_t child_;
  std::optional<os::ExitStatus> status_;
  std::optional<int> evicted_by_;
  std::optional<os::Deadline> lease_end_;
  std::string orders_;
};

int keep(const Arguments& arguments) {
  std::optional<Seconds> lease;
  if (arguments.has("--lease")) lease = arguments.parsed("--lease", parse_duration);
  os::adopt_orphans();
  const os::ExitStatus status = Keeper{arguments.command, lease}.run();
  if (status.signal) {
    const rlimit no_core{0, 0};
    ::setrlimit(RLIMIT_CORE, &no_core);
    os::reset_signals();
    std::raise(*status.signal);
  }
  return status.code;
}

}  // namespace

Command keep_command() {
  return {.name = "keep",
          .summary = "Run a command, and end all that it started when standard input closes",
          .example = "keep -- python3 train.py",
          .options = {{"--lease", "TIME", "Kill it unless the input renews this in time"}},
          .pass_through = keep,
          .takes_command = true,
          .internal = true};
}

}  // namespace shakedown::agent

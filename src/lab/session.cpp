#include <poll.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "lab/channel.h"
#include "lab/child.h"
#include "lab/layout.h"
#include "lab/parts.h"
#include "os/process.h"

namespace shakedown::lab {
namespace {

constexpr std::size_t first_command_stream = 1;
constexpr std::size_t first_held_stream = 4;
// After its caller was killed, a command has this long to notice its closed streams and tidy up.
constexpr int orphan_grace_ms = 3000;

int become_requested_command(const std::vector<os::Descriptor>& descriptors, mode_t mask) {
  ::setsid();
  ExecRequest request = load_request(descriptors[0]);
  for (int stream = 0; stream < 3; ++stream) {
    ::dup2(descriptors[first_command_stream + static_cast<std::size_t>(stream)].get(), stream);
  }
  if (::chdir(request.directory.c_str()) != 0 && ::chdir("/") != 0) return 126;
  ::umask(mask);
  ::clearenv();
  for (std::string& entry : request.environment) ::putenv(entry.data());
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  become(request.command);
}

os::Descriptor watch_for_child_exit() {
  struct sigaction action {};
  action.sa_handler = SIG_DFL;
  action.sa_flags = SA_NOCLDSTOP;
  ::sigaction(SIGCHLD, &action, nullptr);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  return os::Descriptor{::signalfd(-1, &signals, SFD_CLOEXEC)};
}

void signal_command(pid_t command, int number) {
  // It has no group of its own for its first moments.
  if (::kill(-command, number) != 0) ::kill(command, number);
}

}  // namespace

int serve_session(const std::string& host, int caller) {
  std::vector<os::Descriptor> descriptors;
  const std::optional<HostMessage> start = receive_message(caller, &descriptors);
  if (!start || descriptors.size() != start_descriptors) return 1;
  const os::Descriptor exits = watch_for_child_exit();
  const pid_t command = ::fork();
  if (command < 0) throw os::system_error("start a process on " + host, namespace_advice());
  if (command == 0) {
    exit_after(
        [&] { return become_requested_command(descriptors, static_cast<mode_t>(start->value)); });
  }
  for (std::size_t i = 0; i < first_held_stream; ++i) descriptors[i].close();

  while (true) {
    std::array<pollfd, 2> waits{{{exits.get(), POLLIN, 0}, {caller, POLLIN, 0}}};
    if (::poll(waits.data(), waits.size(), -1) < 0) continue;
    while (is_silent(host)) ::pause();
    if (waits[0].revents != 0) break;
    const std::optional<HostMessage> message = receive_message(caller);
    if (!message) {
      descriptors.clear();
      ::poll(waits.data(), 1, orphan_grace_ms);
      signal_command(command, SIGKILL);
      break;
    }
    if (message->kind == HostMessage::Kind::signal) signal_command(command, message->value);
    if (message->kind == HostMessage::Kind::close_stream) {
      descriptors.at(first_held_stream + static_cast<std::size_t>(message->value)).close();
    }
  }
  int status = 0;
  ::waitpid(command, &status, 0);
  send_message(caller, {HostMessage::Kind::exited, os::ExitStatus::from_wait_status(status).code});
  return 0;
}

}  // namespace shakedown::lab

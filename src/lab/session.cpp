#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "core/text.h"
#include "lab/child.h"
#include "lab/parts.h"
#include "os/local_socket.h"
#include "os/process.h"
#include "os/signals.h"

namespace shakedown::lab {
namespace {

constexpr std::size_t first_command_stream = 1;
constexpr std::size_t first_held_stream = 4;
// After its caller was killed, a command has this long to notice its closed streams and tidy up.
constexpr int orphan_grace_ms = 3000;

int become_requested_command(const os::Parcel& start) {
  ::setsid();
  std::string request;
  ::lseek(start.descriptors[0].get(), 0, SEEK_SET);
  while (os::read_some(start.descriptors[0].get(), request)) {
  }
  for (int stream = 0; stream < 3; ++stream) {
    ::dup2(start.descriptors[first_command_stream + static_cast<std::size_t>(stream)].get(),
           stream);
  }
  const std::vector<std::string_view> parts = split(request, '\0');
  std::vector<std::string> fields(parts.begin(), parts.end());
  if (::chdir(fields[0].c_str()) != 0 && ::chdir("/") != 0) return 126;
  ::umask(static_cast<mode_t>(start.detail));
  const auto words_end = fields.begin() + 2 + parse_integer(fields.at(1)).value_or(0);
  ::clearenv();
  for (auto entry = words_end; entry != fields.end(); ++entry) ::putenv(entry->data());
  os::reset_signals();
  become({fields.begin() + 2, words_end});
}

void signal_command(pid_t command, int number) {
  // It has no group of its own for its first moments.
  if (::kill(-command, number) != 0) ::kill(command, number);
}

}  // namespace

int serve_session(const std::string& host, const os::Descriptor& caller) {
  std::optional<os::Parcel> start = os::receive_parcel(caller);
  if (!start || !start->descriptors.back()) return 1;
  auto& descriptors = start->descriptors;
  struct sigaction only_exits {};
  only_exits.sa_flags = SA_NOCLDSTOP;
  ::sigaction(SIGCHLD, &only_exits, nullptr);
  const os::SignalQueue exits{SIGCHLD};
  const pid_t command = ::fork();
  if (command < 0) throw os::system_error("start a process on " + host, namespace_advice());
  if (command == 0) exit_after([&] { return become_requested_command(*start); });
  for (std::size_t i = 0; i < first_held_stream; ++i) descriptors[i].close();

  while (true) {
    std::array<pollfd, 2> waits{{{exits.fd(), POLLIN, 0}, {caller.get(), POLLIN, 0}}};
    if (::poll(waits.data(), waits.size(), -1) < 0) continue;
    while (is_silent(host)) ::pause();
    if (waits[0].revents != 0) break;
    const std::optional<os::Parcel> message = os::receive_parcel(caller);
    if (!message) {
      descriptors = {};
      ::poll(waits.data(), 1, orphan_grace_ms);
      signal_command(command, SIGKILL);
      break;
    }
    if (message->number == host_message::signal) signal_command(command, message->detail);
    if (message->number == host_message::close_stream) {
      descriptors.at(first_held_stream + static_cast<std::size_t>(message->detail)).close();
    }
  }
  int status = 0;
  ::waitpid(command, &status, 0);
  os::send_parcel(caller, host_message::exited, os::ExitStatus::from_wait_status(status).code);
  return 0;
}

}  // namespace shakedown::lab

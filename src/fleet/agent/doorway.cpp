#include "fleet/agent/doorway.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <thread>

#include "os/clock.h"
#include "os/local_socket.h"
#include "os/signals.h"

namespace shakedown::agent {
namespace {

void let_go_of_standard_streams() {
  const os::Descriptor nothing{::open("/dev/null", O_RDWR | O_CLOEXEC)};
  for (int stream = 0; stream < 3; ++stream) ::dup2(nothing.get(), stream);
}

// Nothing if the agent ended before it took the streams.
std::optional<int> lend_streams(const os::Descriptor& door) {
  if (!os::send_parcel(door, 0, 0, std::array{STDIN_FILENO, STDOUT_FILENO}) ||
      !os::receive_parcel(door)) {
    return std::nullopt;
  }
  // A broken connection sends no SIGTERM, so that is meant for the agent.
  const os::SignalQueue signals{SIGTERM};
  std::array<pollfd, 2> watched{{{door.get(), POLLIN, 0}, {signals.fd(), POLLIN, 0}}};
  while (::poll(watched.data(), watched.size(), -1) < 0) {
  }
  if (watched[1].revents != 0) os::send_parcel(door, doorway_code::ended);
  const std::optional<os::Parcel> farewell = os::receive_parcel(door);
  return farewell ? farewell->number : doorway_code::killed;
}

// A container lasts only as long as its first process.
[[noreturn]] void outlast_agent(pid_t agent, int code, const std::optional<std::string>& copy) {
  if (code == doorway_code::line_dropped) let_go_of_standard_streams();
  ::waitpid(agent, nullptr, 0);
  remove_copy(copy);
  ::_exit(code);
}

}  // namespace

void remove_copy(const std::optional<std::string>& copy) {
  std::error_code ignored;
  if (!copy) return;
  for (const char* program : {"/shakedown", "/shakedown-mpi", ""}) {
    std::filesystem::remove(*copy + program, ignored);
  }
}

os::Descriptor enter_agent(const std::string& name, const std::optional<std::string>& copy) {
  const std::string address = fmt::format("shakedown-{}-{}", ::geteuid(), name);
  // Two launchers may race for the name, and an agent may be just ending.
  for (int tries = 0; tries < 50; ++tries) {
    if (os::Descriptor listener = os::listen_locally(address)) {
      os::Descriptor door = os::connect_locally(address);
      const pid_t agent = door ? ::fork() : -1;
      if (agent < 0) return {};
      if (agent == 0) {
        ::setsid();
        let_go_of_standard_streams();
        return listener;
      }
      listener.close();
      outlast_agent(agent, lend_streams(door).value_or(doorway_code::killed), copy);
    }
    const os::Descriptor door = os::connect_locally(address);
    if (const std::optional<int> code = door ? lend_streams(door) : std::nullopt) {
      remove_copy(copy);
      ::_exit(*code);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
  }
  return {};
}

}  // namespace shakedown::agent

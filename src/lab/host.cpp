#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <set>
#include <thread>
#include <vector>

#include "core/text.h"
#include "lab/child.h"
#include "lab/parts.h"
#include "os/clock.h"
#include "os/descendants.h"
#include "os/local_socket.h"
#include "os/process.h"
#include "os/signals.h"

namespace shakedown::lab {
namespace {

// The host's own /proc lists its processes and no others.
std::set<pid_t> other_host_processes() {
  const std::vector<pid_t> all = os::all_process_ids();
  std::set<pid_t> ids(all.begin(), all.end());
  ids.erase(1);
  return ids;
}

// Goes on until a pass finds nothing new, since a process may fork meanwhile.
void stop_host_processes() {
  std::set<pid_t> stopped;
  std::size_t before = 0;
  do {
    before = stopped.size();
    for (const pid_t id : other_host_processes()) {
      if (stopped.insert(id).second) ::kill(id, SIGSTOP);
    }
  } while (stopped.size() > before);
}

void end_host_processes() {
  // Stopped first, so that none lives to react to another's death.
  stop_host_processes();
  const os::Deadline deadline{Seconds{10}};
  while (!deadline.passed()) {
    const std::set<pid_t> ids = other_host_processes();
    if (ids.empty()) return;
    // Youngest first: the kernel wakes a stopped group, with SIGHUP, when its parent dies.
    for (const pid_t id : std::vector(ids.rbegin(), ids.rend())) ::kill(id, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
}

// `bridge_side` is any socket of the login node's. False, with errno set, if there is no such port.
bool plug_cable(const os::Descriptor& bridge_side, const std::string& port, bool is_in) {
  ifreq request{};
  port.copy(request.ifr_name, sizeof request.ifr_name - 1);
  request.ifr_flags = static_cast<short>(IFF_MULTICAST | (is_in ? IFF_UP : 0));
  return ::ioctl(bridge_side.get(), SIOCSIFFLAGS, &request) == 0;
}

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

// The host's side of one `lab exec`, in a process of its own: runs the command that the caller
// sends, passes signals to it and reports its exit code.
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

class HostServer {
 public:
  explicit HostServer(const LabHost& host) : host_(host) {}

  void set_up() {
    // The kernel then reaps sessions and orphans.
    std::signal(SIGCHLD, SIG_IGN);
    take_identity(host_.name());
    execs_ = os::listen_locally(exec_socket_path(host_.name()));
    faults_ = os::listen_locally(fault_socket_path(host_.name()));
    if (!execs_ || !faults_)
      throw os::system_error("listen in " + state_folder.string(), "start a new lab");
  }

  int serve() {
    while (faults_) {
      std::array<pollfd, 2> waits{
          {{faults_.get(), POLLIN, 0}, {answers_ ? execs_.get() : -1, POLLIN, 0}}};
      ::poll(waits.data(), waits.size(), -1);
      if (waits[0].revents != 0) {
        accept_fault();
      } else if (waits[1].revents != 0) {
        accept_exec();
      }
    }
    return 0;
  }

 private:
  void accept_exec() {
    const os::Descriptor caller{::accept4(execs_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
    if (!caller || ::fork() != 0) return;
    execs_.close();
    faults_.close();
    exit_after([&] { return serve_session(host_.name(), caller); });
  }

  void accept_fault() {
    const os::Descriptor caller{::accept4(faults_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
    const std::optional<os::Parcel> message = os::receive_parcel(caller);
    if (!message) return;
    const auto fault = static_cast<Fault>(message->detail);
    answers_ = false;
    if (fault == Fault::kill) {
      end_host_processes();
      execs_.close();
      faults_.close();
      ::unlink(silence_path(host_.name()).c_str());
    } else {
      os::write_file_atomically(silence_path(host_.name()), "");
    }
    if (fault == Fault::freeze) {
      stop_host_processes();
    } else {
      pull_cable();
    }
    os::send_parcel(caller, host_message::fault);
  }

  void pull_cable() const {
    if (!plug_cable(bridge_side_, host_.port(), false)) {
      throw os::system_error("disconnect " + host_.name(), "start a new lab");
    }
    for (int rail = 1; rail < most_rails; ++rail) plug_cable(bridge_side_, host_.port(rail), false);
  }

  LabHost host_;
  // Opened before the host has a network of its own, so it reaches the far end of the cable.
  os::Descriptor bridge_side_{::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  os::Descriptor execs_;
  os::Descriptor faults_;
  bool answers_ = true;
};

}  // namespace

pid_t start_host(const LabHost& host) {
  HostServer server{host};
  return start_child(
      {.name = host.name(),
       .namespaces = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWUTS | CLONE_NEWIPC,
       .set_up = [&] { server.set_up(); },
       .serve = [&] { return server.serve(); }});
}

os::Descriptor connect_to_host(const os::Path& socket) {
  os::Descriptor channel = os::connect_locally(socket);
  if (channel || errno == ECONNREFUSED) return channel;
  throw os::system_error("connect to " + socket.string(),
                         "run this as the user who started the lab");
}

Error host_is_dead(const std::string& host) {
  return could_not_run("host " + host + " is dead", "choose another host, or start a new lab");
}

void inflict(Fault fault, const std::string& host) {
  require_host(host);
  const os::Descriptor channel = connect_to_host(fault_socket_path(host));
  const bool done = os::send_parcel(channel, host_message::fault, static_cast<int>(fault)) &&
                    os::receive_parcel(channel);
  if (!done && fault != Fault::kill) throw host_is_dead(host);
}

void flap(const std::string& host, const std::string& interface, int times) {
  require_host(host);
  const os::Descriptor bridge_side{::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  const std::string port = port_name(host, interface);
  for (int i = 0; i < times; ++i) {
    if (i > 0) std::this_thread::sleep_for(Seconds{0.8});
    if (is_silent(host)) {
      throw could_not_run("host " + host + " is frozen or cut off", "choose another host");
    }
    if (!plug_cable(bridge_side, port, false)) {
      throw bad_input({}, "there is no link " + in_quotes(host + "/" + interface) + " to be seen",
                      "check --interface, and run this from the lab's command, not from a host");
    }
    std::this_thread::sleep_for(Seconds{0.2});
    plug_cable(bridge_side, port, true);
  }
}

}  // namespace shakedown::lab


#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <set>
#include <thread>
#include <vector>

#include "core/text.h"
#include "lab/channel.h"
#include "lab/child.h"
#include "lab/parts.h"
#include "os/clock.h"

namespace shakedown::lab {
namespace {

// The host's own /proc lists its processes and no others.
std::set<pid_t> other_host_processes() {
  std::set<pid_t> ids;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::int64_t id = parse_integer(entry.path().filename().string()).value_or(0);
    if (id > 1) ids.insert(static_cast<pid_t>(id));
  }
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

class HostServer {
 public:
  explicit HostServer(const LabHost& host) : host_(host) {}

  void set_up() {
    ::setsid();
    ::prctl(PR_SET_NAME, ("lab-" + host_.name()).c_str());
    // The kernel then reaps sessions and orphans.
    std::signal(SIGCHLD, SIG_IGN);
    take_identity(host_.name());
    execs_ = listen_at(exec_socket_path(host_.name()));
    faults_ = listen_at(fault_socket_path(host_.name()));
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
    exit_after([&] { return serve_session(host_.name(), caller.get()); });
  }

  void accept_fault() {
    const os::Descriptor caller{::accept4(faults_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
    const std::optional<HostMessage> message = receive_message(caller.get());
    if (!message) return;
    const auto fault = static_cast<Fault>(message->value);
    answers_ = false;
    if (fault == Fault::kill) {
      end_host_processes();
      execs_.close();
      faults_.close();
      ::unlink(silence_marker_path(host_.name()).c_str());
    } else {
      os::write_file_atomically(silence_marker_path(host_.name()), "");
    }
    if (fault == Fault::freeze) {
      stop_host_processes();
    } else {
      pull_cable();
    }
    send_message(caller.get(), *message);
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
      {.namespaces = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWUTS | CLONE_NEWIPC,
       .set_up = [&] { server.set_up(); },
       .serve = [&] { return server.serve(); }});
}

void inflict(Fault fault, const std::string& host) {
  require_host(host);
  const os::Descriptor channel = connect_to(fault_socket_path(host));
  const bool done =
      channel && send_message(channel.get(), {HostMessage::Kind::fault, static_cast<int>(fault)}) &&
      receive_message(channel.get());
  if (!done && fault != Fault::kill) {
    throw could_not_run("host " + host + " is dead", "choose another host, or start a new lab");
  }
}

}  // namespace shakedown::lab

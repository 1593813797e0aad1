#include "lab/child.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "core/text.h"
#include "os/files.h"
#include "os/process.h"

namespace shakedown::lab {
namespace {

constexpr std::string_view child_is_ready = "ready";

bool write_process_file(pid_t process, std::string_view name, std::string_view text) {
  const std::string path = fmt::format("/proc/{}/{}", process, name);
  const os::Descriptor file{::open(path.c_str(), O_WRONLY | O_CLOEXEC)};
  return file && os::write_all(file.get(), text);
}

// Root keeps every id, or it would lose its access to other users' files.
bool keep_all_ids(pid_t child, const std::string& map_name) {
  const std::string own_map = os::read_file("/proc/self/" + map_name).value_or("");
  const std::vector<std::string_view> fields = split_words(own_map);
  std::string map;
  for (std::size_t i = 0; i + 2 < fields.size(); i += 3) {
    map += fmt::format("{0} {0} {1}\n", fields[i], fields[i + 2]);
  }
  return ::geteuid() == 0 && !map.empty() && write_process_file(child, map_name, map);
}

void make_child_root(pid_t child) {
  const bool has_user = keep_all_ids(child, "uid_map") ||
                        write_process_file(child, "uid_map", fmt::format("0 {} 1", ::geteuid()));
  if (has_user && (keep_all_ids(child, "gid_map") ||
                   (write_process_file(child, "setgroups", "deny") &&
                    write_process_file(child, "gid_map", fmt::format("0 {} 1", ::getegid()))))) {
    return;
  }
  throw os::system_error("map this user into the lab's namespace", namespace_advice());
}

int live_as_child(const ChildSpec& spec, os::Pipe& go, os::Pipe& report) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  go.write.close();
  report.read.close();
  std::string word;
  while (word.empty()) {
    if (!os::read_some(go.read.get(), word)) return 1;
  }
  go.read.close();
  if (!spec.name.empty()) {
    ::setsid();
    ::prctl(PR_SET_NAME, ("lab-" + spec.name).c_str());
  }
  try {
    if (spec.set_up) spec.set_up();
  } catch (const Error& error) {
    os::write_all(report.write.get(), error.what() + ('\0' + error.next_step));
    return 1;
  }
  // This fails if the parent died before it could take us with it.
  if (!os::write_all(report.write.get(), child_is_ready)) return 1;
  report.write.close();
  return spec.serve();
}

void await_set_up(int report) {
  std::string text;
  // It comes in one write. The pipe may never close, as the child's own children hold it too.
  while (text.empty() && os::read_some(report, text)) {
  }
  if (text == child_is_ready) return;
  const std::size_t end = text.find('\0');
  if (end != std::string::npos) throw could_not_run(text.substr(0, end), text.substr(end + 1));
  throw could_not_run("a process of the lab died while it started",
                      "check that the machine has memory to spare");
}

void print_in_child(const Error& error) {
  os::write_all(STDERR_FILENO,
                fmt::format("error: {}\n  next: {}\n", error.what(), error.next_step));
}

bool kernel_setting_is(const std::string& name, std::string_view value) {
  return trim(os::read_file("/proc/sys/" + name).value_or("")) == value;
}

}  // namespace

pid_t start_child(const ChildSpec& spec) {
  os::Pipe go = os::make_pipe();
  os::Pipe report = os::make_pipe();
  // Unlike unshare and fork, this leaves the parent's own namespaces alone.
  const auto child = static_cast<pid_t>(
      ::syscall(SYS_clone, static_cast<long>(spec.namespaces | SIGCHLD), 0L, 0L, 0L, 0L));
  if (child < 0) throw os::system_error("create the lab's namespaces", namespace_advice());
  if (child == 0) exit_after([&] { return live_as_child(spec, go, report); });
  report.write.close();
  try {
    if ((spec.namespaces & CLONE_NEWUSER) != 0) make_child_root(child);
    os::write_all(go.write.get(), "g");
    await_set_up(report.read.get());
  } catch (const Error&) {
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, 0);
    throw;
  }
  return child;
}

void exit_after(const std::function<int()>& work) {
  try {
    ::_exit(work());
  } catch (const Error& error) {
    print_in_child(error);
  } catch (const std::exception& error) {
    os::write_all(STDERR_FILENO, fmt::format("error: {}\n", error.what()));
  }
  ::_exit(static_cast<int>(ExitCode::could_not_run));
}

void become(const std::vector<std::string>& command) {
  os::become(command);
  const int code = errno == ENOENT ? 127 : 126;
  print_in_child(
      os::system_error("start " + in_quotes(command[0]), "check that it is installed and on PATH"));
  ::_exit(code);
}

void fill_closed_streams() {
  for (int stream = 0; stream < 3; ++stream) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
}

sigset_t signals_to_pass_on() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
    struct sigaction action {};
    ::sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, number);
  }
  return signals;
}

std::string namespace_advice() {
  const int reason = errno;
  std::string advice =
      "in a container, allow namespaces (docker run --security-opt seccomp=unconfined "
      "--security-opt apparmor=unconfined --security-opt systempaths=unconfined); elsewhere, "
      "check that the kernel and its security policy allow user namespaces";
  if (reason == ENOSPC || kernel_setting_is("user/max_user_namespaces", "0")) {
    advice =
        "raise the limits that `sysctl user` lists, as in: "
        "sudo sysctl user.max_user_namespaces=15000";
  } else if (reason == EAGAIN || reason == ENOMEM) {
    advice = "use fewer hosts, or raise the limit on processes (ulimit -u)";
  } else if (kernel_setting_is("kernel/unprivileged_userns_clone", "0")) {
    advice = "allow user namespaces: sudo sysctl kernel.unprivileged_userns_clone=1";
  } else if (kernel_setting_is("kernel/apparmor_restrict_unprivileged_userns", "1")) {
    advice =
        "AppArmor restricts user namespaces; allow them: "
        "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0";
  }
  // The caller may not have reported it yet.
  errno = reason;
  return advice;
}

}  // namespace shakedown::lab

#include "os/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "core/secrets.h"
#include "core/text.h"
#include "os/signals.h"

namespace shakedown::os {
namespace {

std::vector<std::string> environment_with(const Environment& added) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!added.contains(std::string(*entry, std::strcspn(*entry, "=")))) {
      entries.emplace_back(*entry);
    }
  }
  for (const auto& [name, value] : added) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1, nullptr);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

using StandardStreams = std::array<int, 3>;

// This and the next return errno. Unlike execvp, posix_spawnp hands no empty or foreign
// program to the shell, and unlike vfork it runs none of our signal handlers in the child.
int spawn_here(pid_t& id, const StandardStreams& streams, char** words, char** entries) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int fd = 0; fd < 3; ++fd) posix_spawn_file_actions_adddup2(&actions, streams[fd], fd);
  // Signals that we ignore or block would otherwise stay so in the child.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  const int error = posix_spawnp(&id, words[0], &actions, &attributes, words, entries);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

// posix_spawn can change the folder only from glibc 2.29 on.
int spawn_in(const char* directory, pid_t& id, const StandardStreams& streams, char** words,
             char** entries) {
  Pipe report = make_pipe();
  id = ::fork();
  if (id < 0) return errno;
  if (id == 0) {
    ::setsid();
    reset_signals();
    for (int fd = 0; fd < 3; ++fd) ::fcntl(::dup2(streams[fd], fd), F_SETFD, 0);
    if (::chdir(directory) == 0) ::execvpe(words[0], words, entries);
    const auto error = static_cast<char>(errno);
    write_all(report.write.get(), {&error, 1});
    ::_exit(127);
  }
  report.write.close();
  unsigned char error = 0;
  while (::read(report.read.get(), &error, 1) < 0 && errno == EINTR) {
  }
  if (error != 0) ::waitpid(id, nullptr, 0);
  return error;
}

pid_t spawn(const ProcessSpec& spec, const StandardStreams& streams) {
  std::vector<std::string> words = spec.argv;
  std::vector<std::string> entries = environment_with(spec.env);
  const std::string& program = words.at(0);
  pid_t id = -1;
  const int error =
      spec.directory.empty()
          ? spawn_here(id, streams, pointers_to(words).data(), pointers_to(entries).data())
          : spawn_in(spec.directory.c_str(), id, streams, pointers_to(words).data(),
                     pointers_to(entries).data());
  if (error == 0) return id;
  errno = error;
  const std::string place = spec.directory.empty() ? "" : " in " + spec.directory;
  throw system_error("start " + in_quotes(program) + place,
                     "check that it is installed and on PATH");
}

}  // namespace

ExitStatus ExitStatus::from_wait_status(int status) {
  if (WIFSIGNALED(status)) return {.code = 128 + WTERMSIG(status), .signal = WTERMSIG(status)};
  return {.code = WEXITSTATUS(status)};
}

std::string describe(const ExitStatus& status) {
  if (!status.signal) return fmt::format("exited with code {}", status.code);
  return fmt::format("was killed by signal {} ({})", *status.signal, ::strsignal(*status.signal));
}

Process::Process(const ProcessSpec& spec) {
  Pipe in = make_pipe();
  Pipe out = make_pipe();
  Pipe err = make_pipe();
  id_ = spawn(spec, {in.read.get(), out.write.get(), err.write.get()});
  input = std::move(in.write);
  output = std::move(out.read);
  errors = std::move(err.read);
}

Process::~Process() {
  if (status_) return;
  ::kill(-id_, SIGKILL);
  // A child stuck in the kernel, on a dead file system say, must not hang us.
  wait(Deadline{Seconds{2}});
}

void Process::signal(int number) const {
  if (!status_) ::kill(id_, number);
}

std::optional<ExitStatus> Process::wait(const Deadline& deadline) {
  while (!status_) {
    int status = 0;
    if (::waitpid(id_, &status, WNOHANG) == id_) {
      status_ = ExitStatus::from_wait_status(status);
    } else if (deadline.passed()) {
      break;
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
  }
  return status_;
}

void Process::make_streams_non_blocking() const {
  for (const Descriptor* stream : {&input, &output, &errors}) set_non_blocking(stream->get());
}

Finished run(const ProcessSpec& spec, Seconds limit, std::string_view input) {
  const Deadline deadline{limit};
  Process child{spec};
  set_non_blocking(child.input.get());
  Outbox unsent;
  unsent.add(input);
  Finished finished;
  while ((child.output || child.errors) && !deadline.passed()) {
    if (unsent.size() == 0) child.input.close();
    std::array<pollfd, 3> streams{{{child.input.get(), POLLOUT, 0},
                                   {child.output.get(), POLLIN, 0},
                                   {child.errors.get(), POLLIN, 0}}};
    const int ready = ::poll(streams.data(), streams.size(), std::min(deadline.left_ms(), 100));
    // A daemon that the child left behind, such as an ssh master, may keep the pipes open.
    if (ready == 0 && child.wait(Deadline{Seconds{0}})) break;
    if (streams[0].revents != 0 && !unsent.send_to(child.input.get())) unsent = {};
    if (streams[1].revents != 0 && !read_some(streams[1].fd, finished.output)) child.output.close();
    if (streams[2].revents != 0 && !read_some(streams[2].fd, finished.errors)) child.errors.close();
  }
  finished.status = child.wait(deadline);
  // Output is data, which its reader cleans if it quotes any.
  finished.errors = own_secrets::clean(finished.errors);
  return finished;
}

void become(std::vector<std::string> command) {
  ::execvp(command.at(0).c_str(), pointers_to(command).data());
}

// Since Linux 6.12 a short time slice lets a waking task go ahead of busy ones, without privilege.
void ask_for_prompt_wakeups() {
  ::prctl(PR_SET_TIMERSLACK, 1L);
  struct {
    std::uint32_t size = 48;
    std::uint32_t policy = 0;
    std::uint64_t flags = 0;
    std::int32_t nice = ::nice(0);
    std::uint32_t priority = 0;
    std::uint64_t slice_ns = 100'000;
    std::uint64_t deadline_ns = 0;
    std::uint64_t period_ns = 0;
  } attributes;
  ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace shakedown::os

#include "os/last_words.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "os/local_socket.h"

namespace shakedown::os {
namespace {

// The kernel headers that go with glibc 2.28 lack this, which is the same on x86-64 and aarch64.
constexpr long close_range_call = 436;
// Below it are the line, and the pipe that has just come.
constexpr int first_listening_pipe = 3;

// The parent has threads, so nothing here may allocate.
[[noreturn]] void wait_to_say_last_words(int line, std::string_view words) {
  ::setsid();
  ::prctl(PR_SET_NAME, "last-words");
  std::signal(SIGPIPE, SIG_IGN);
  ::dup2(line, STDIN_FILENO);
  if (::syscall(close_range_call, 1, ~0U, 0) != 0) {
    for (auto fd = static_cast<int>(::sysconf(_SC_OPEN_MAX)); fd > 0; --fd) ::close(fd);
  }
  const Descriptor parent{STDIN_FILENO};
  int last = 0;
  while (const std::optional<Parcel> parcel = receive_parcel(parent)) {
    ::dup2(parcel->descriptors[0].get(), first_listening_pipe + parcel->number);
    last = std::max(last, first_listening_pipe + parcel->number);
  }
  for (int pipe = first_listening_pipe; pipe <= last; ++pipe) write_all(pipe, words);
  ::_exit(0);
}

}  // namespace

LastWords::LastWords(std::string_view words) {
  std::array<Descriptor, 2> ends = local_socket_pair();
  child_ = ::fork();
  if (child_ < 0) throw system_error("start a process", "raise the limit (ulimit -u)");
  if (child_ == 0) wait_to_say_last_words(ends[1].get(), words);
  line_ = std::move(ends[0]);
}

LastWords::~LastWords() {
  ::kill(child_, SIGKILL);
  ::waitpid(child_, nullptr, 0);
}

void LastWords::tell(int number, const Descriptor& pipe) const {
  pollfd room{line_.get(), POLLOUT, 0};
  ::poll(&room, 1, 1000);
  send_parcel(line_, number, 0, std::array{pipe.get()});
}

}  // namespace shakedown::os

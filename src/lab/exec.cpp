#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>

#include "core/text.h"
#include "lab/child.h"
#include "lab/parts.h"
#include "os/local_socket.h"
#include "os/own_addresses.h"
#include "os/progress.h"

namespace shakedown::lab {
namespace {

// A standard stream that is copied through a pipe, so that it can fall silent with the host, and
// so that a frozen command never holds the caller's own pipes open.
struct CopiedStream {
  int number = 0;
  // Our end of the pipe. Closed when the stream has ended, or if it is not copied.
  os::Descriptor pipe;
  std::string pending;

  int source() const { return number == STDIN_FILENO ? number : pipe.get(); }
  int sink() const { return number == STDIN_FILENO ? pipe.get() : number; }

  pollfd next_wait() const {
    if (!pipe) return {-1, 0, 0};
    return pending.empty() ? pollfd{source(), POLLIN, 0} : pollfd{sink(), POLLOUT, 0};
  }

  // False at the end of the stream.
  bool advance() {
    if (pending.empty()) return os::read_some(source(), pending);
    // A larger write could block.
    const ssize_t written =
        ::write(sink(), pending.data(), std::min<std::size_t>(pending.size(), PIPE_BUF));
    if (written > 0) pending.erase(0, static_cast<std::size_t>(written));
    return written > 0 || errno == EAGAIN || errno == EINTR;
  }

  // Copies all that has been written so far, and closes the pipe if no writer is left.
  void flush() {
    int waiting = 0;
    ::ioctl(pipe.get(), FIONREAD, &waiting);
    const std::size_t total = pending.size() + static_cast<std::size_t>(waiting);
    while (pending.size() < total && os::read_some(pipe.get(), pending)) {
    }
    while (pipe && !pending.empty()) {
      pollfd wait = next_wait();
      ::poll(&wait, 1, -1);
      if (!advance()) pipe.close();
    }
    pollfd wait = next_wait();
    if (::poll(&wait, 1, 0) == 1 && wait.revents == POLLHUP) pipe.close();
  }
};

struct stat stream_status(int number) {
  struct stat status {};
  ::fstat(number, &status);
  return status;
}

bool needs_copying(int number) {
  const mode_t mode = stream_status(number).st_mode;
  return number == STDIN_FILENO ? S_ISFIFO(mode) || S_ISSOCK(mode) : !S_ISCHR(mode);
}

bool errors_join_output() {
  const struct stat output = stream_status(STDOUT_FILENO);
  const struct stat errors = stream_status(STDERR_FILENO);
  return output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
}

os::Descriptor file_with_request(const std::vector<std::string>& command) {
  std::error_code ignored;
  std::vector<std::string> fields = {std::filesystem::current_path(ignored),
                                     std::to_string(command.size())};
  fields.insert(fields.end(), command.begin(), command.end());
  for (char** entry = environ; *entry != nullptr; ++entry) fields.emplace_back(*entry);
  os::Descriptor file{::memfd_create("request", MFD_CLOEXEC)};
  if (file && os::write_all(file.get(), join(fields, std::string(1, '\0')))) return file;
  throw os::system_error("pass the command on", "raise the limit on open files");
}

class ExecCaller {
 public:
  explicit ExecCaller(std::string host)
      : host_(std::move(host)), channel_(connect_to_host(exec_socket_path(host_))) {
    if (!channel_) throw host_is_dead(host_);
  }

  int run(const std::vector<std::string>& command) {
    if (link_is_silent()) return hang();
    ::sigprocmask(SIG_BLOCK, &passed_on_, nullptr);
    const os::Descriptor signals{::signalfd(-1, &passed_on_, SFD_CLOEXEC)};
    start(command);
    while (true) {
      const auto waits = wait_with(channel_.get(), signals.get());
      if (link_is_silent()) return hang();
      advance_streams(waits);
      signalfd_siginfo received{};
      if (waits[4].revents != 0 && ::read(signals.get(), &received, sizeof received) > 0) {
        os::send_parcel(channel_, host_message::signal, static_cast<int>(received.ssi_signo));
      }
      if (waits[3].revents != 0) break;
    }
    const std::optional<os::Parcel> exited = os::receive_parcel(channel_);
    finish_output();
    return exited ? exited->detail : report_death();
  }

 private:
  int report_death() const {
    os::progress::note("host " + host_ + " died");
    return 128 + SIGKILL;
  }

  bool link_is_silent() const { return is_silent(host_) || is_silent(own_host_); }

  // Until a signal ends this process, or the host is killed.
  int hang() const {
    ::sigprocmask(SIG_UNBLOCK, &passed_on_, nullptr);
    pollfd wait{is_silent(own_host_) ? -1 : channel_.get(), 0, 0};
    while (::poll(&wait, 1, -1) != 1) {
    }
    return report_death();
  }

  void start(const std::vector<std::string>& command) {
    const os::Descriptor request = file_with_request(command);
    std::array<os::Descriptor, 3> far_ends;
    std::vector<int> given = {request.get()};
    std::vector<int> held;
    for (int number = 0; number < 3; ++number) {
      CopiedStream& stream = streams_.at(static_cast<std::size_t>(number));
      os::Descriptor& far_end = far_ends.at(static_cast<std::size_t>(number));
      stream.number = number;
      // One pipe for both keeps their lines in order.
      const bool joined = number == STDERR_FILENO && errors_join_output();
      if (needs_copying(number) && !joined) {
        os::Pipe pipe = os::make_pipe();
        stream.pipe = std::move(number == STDIN_FILENO ? pipe.write : pipe.read);
        far_end = std::move(number == STDIN_FILENO ? pipe.read : pipe.write);
      }
      const int own = far_end ? far_end.get() : number;
      given.push_back(joined ? given.back() : own);
      held.push_back(stream.pipe ? stream.pipe.get() : request.get());
    }
    given.insert(given.end(), held.begin(), held.end());
    const auto mask = static_cast<int>(::umask(0));
    if (!os::send_parcel(channel_, host_message::start, mask, given)) throw host_is_dead(host_);
  }

  std::array<pollfd, 5> wait_with(int channel, int signals) const {
    std::array<pollfd, 5> waits{{streams_[0].next_wait(),
                                 streams_[1].next_wait(),
                                 streams_[2].next_wait(),
                                 {channel, POLLIN, 0},
                                 {signals, POLLIN, 0}}};
    ::poll(waits.data(), waits.size(), -1);
    return waits;
  }

  void advance_streams(const std::array<pollfd, 5>& waits) {
    for (std::size_t i = 0; i < streams_.size(); ++i) {
      if (waits[i].revents == 0 || streams_[i].advance()) continue;
      streams_[i].pipe.close();
      os::send_parcel(channel_, host_message::close_stream, streams_[i].number);
    }
  }

  void finish_output() {
    ::sigprocmask(SIG_UNBLOCK, &passed_on_, nullptr);
    streams_[0].pipe.close();
    streams_[1].flush();
    streams_[2].flush();
    const auto has_writers = [&] { return streams_[1].pipe || streams_[2].pipe; };
    if (!has_writers() || ::fork() != 0) return;
    // What the command left running in the background keeps its output.
    exit_after([&] {
      ::close(STDIN_FILENO);
      while (has_writers()) {
        const auto waits = wait_with(-1, -1);
        while (link_is_silent()) ::pause();
        advance_streams(waits);
      }
      return 0;
    });
  }

  std::string host_;
  std::string own_host_ = os::own_hostname();
  os::Descriptor channel_;
  sigset_t passed_on_ = signals_to_pass_on();
  std::array<CopiedStream, 3> streams_;
};

}  // namespace

int exec_on_host(const std::string& host, const std::vector<std::string>& command) {
  require_host(host);
  fill_closed_streams();
  std::signal(SIGPIPE, SIG_IGN);
  return ExecCaller{host}.run(command);
}

}  // namespace shakedown::lab

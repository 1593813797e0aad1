#include "os/descriptor.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <set>
#include <system_error>

namespace shakedown::os {

void Descriptor::close() {
  if (fd_ >= 0) ::close(std::exchange(fd_, -1));
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw system_error("open a pipe", "raise the limit on open files (ulimit -n)");
  }
  return {Descriptor{ends[0]}, Descriptor{ends[1]}};
}

void set_non_blocking(int fd) { ::fcntl(fd, F_SETFL, ::fcntl(fd, F_GETFL) | O_NONBLOCK); }

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

bool read_some(int fd, std::string& bytes) {
  std::array<char, 65536> buffer;
  const ssize_t count = ::read(fd, buffer.data(), buffer.size());
  if (count > 0) bytes.append(buffer.data(), static_cast<std::size_t>(count));
  return count > 0 || (count < 0 && (errno == EINTR || errno == EAGAIN));
}

Error system_error(std::string_view doing, std::string next_step) {
  const std::string reason = std::generic_category().message(errno);
  return could_not_run("cannot " + std::string(doing) + ": " + reason, std::move(next_step));
}

bool Outbox::send_to(int fd) {
  if (size() == 0) return true;
  const ssize_t written = ::write(fd, bytes_.data() + sent_, size());
  if (written < 0) return errno == EAGAIN || errno == EINTR;
  sent_ += static_cast<std::size_t>(written);
  if (sent_ > bytes_.size() / 2) bytes_ = bytes_.substr(std::exchange(sent_, 0));
  return true;
}

Doorbell::Doorbell() : bell_(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
  if (!bell_) throw system_error("open an eventfd", "raise the limit on open files (ulimit -n)");
}

void Doorbell::ring() const { ::eventfd_write(fd(), 1); }

void Doorbell::reset() const {
  eventfd_t rings = 0;
  ::eventfd_read(fd(), &rings);
}

Poller::Poller() : set_(::epoll_create1(EPOLL_CLOEXEC)) {
  if (!set_) throw system_error("open an epoll set", "raise the limit on open files (ulimit -n)");
}

void Poller::watch_input(int fd, int number) const { watch(fd, EPOLLIN, number); }

void Poller::watch_room(int fd, int number) const { watch(fd, EPOLLOUT | EPOLLET, number); }

void Poller::watch(int fd, unsigned events, int number) const {
  epoll_event wanted{.events = events, .data = {.fd = number}};
  if (::epoll_ctl(set_.get(), EPOLL_CTL_ADD, fd, &wanted) != 0)
    throw system_error("watch a pipe", "raise the sysctl fs.epoll.max_user_watches");
}

std::vector<int> Poller::wait(int limit_ms, std::size_t most) const {
  const auto events = std::make_unique_for_overwrite<epoll_event[]>(most);
  const auto take = [&](int within_ms) {
    return ::epoll_wait(set_.get(), events.get(), static_cast<int>(most), within_ms);
  };
  int count = take(limit_ms);
  // Unlike poll, it fails after the process was stopped, when the most is waiting.
  if (count < 0) count = take(0);
  std::set<int> numbers;
  for (int i = 0; i < count; ++i) numbers.insert(int{events[i].data.fd});
  return {numbers.begin(), numbers.end()};
}

}  // namespace shakedown::os

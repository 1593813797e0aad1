#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/error.h"

namespace shakedown::os {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() { close(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  void close();

 private:
  int fd_ = -1;
};

struct Pipe {
  Descriptor read;
  Descriptor write;
};

// Both ends close on exec.
Pipe make_pipe();
void set_non_blocking(int fd);

// Writes all of `bytes` to a blocking descriptor. False, with errno set, if it cannot.
bool write_all(int fd, std::string_view bytes);
// Appends one read's worth to `bytes`. False at the end of input or on an error.
bool read_some(int fd, std::string& bytes);

// "cannot <doing>: <what errno says>".
Error system_error(std::string_view doing, std::string next_step);

// Bytes that wait for a non-blocking descriptor, so that a stalled reader stalls nobody else.
class Outbox {
 public:
  void add(std::string_view bytes) { bytes_ += bytes; }
  std::size_t size() const { return bytes_.size() - sent_; }
  // Writes what fits. False if the reader is gone.
  bool send_to(int fd);

 private:
  std::string bytes_;
  std::size_t sent_ = 0;
};

// Lets one thread interrupt another's poll.
class Doorbell {
 public:
  Doorbell();
  int fd() const { return bell_.get(); }
  void ring() const;
  void reset() const;

 private:
  Descriptor bell_;
};

// Waits for many descriptors at the cost of those that are ready. Closing one takes it out.
class Poller {
 public:
  Poller();
  // `number` is given for as long as there is something to read.
  void watch_input(int fd, int number) const;
  // `number` is given once each time that there is room again.
  void watch_room(int fd, int number) const;
  // The numbers of all that are ready, each once. `most` is how many descriptors there may be.
  std::vector<int> wait(int limit_ms, std::size_t most) const;

 private:
  void watch(int fd, unsigned events, int number) const;

  Descriptor set_;
};

}  // namespace shakedown::os

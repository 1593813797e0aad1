#pragma once

#include <poll.h>

#include <algorithm>
#include <deque>
#include <mutex>
#include <set>

#include "os/clock.h"
#include "os/descriptor.h"
#include "stages/monitor/host/protocol.h"

namespace shakedown::monitor {

// Where a monitor's threads leave what they saw, and learn that it has ended.
class SampleQueue {
 public:
  void add(MonitorSample sample) {
    const std::scoped_lock lock{mutex_};
    samples_.push_back(std::move(sample));
  }

  void warn(std::string text) {
    const std::scoped_lock lock{mutex_};
    warnings_.insert(std::move(text));
  }

  // Forgets the first `received` samples, and gives the rest.
  MonitorReply read_after(std::uint64_t received) {
    const std::scoped_lock lock{mutex_};
    for (; forgotten_ < received && !samples_.empty(); ++forgotten_) samples_.pop_front();
    return {.samples = {samples_.begin(), samples_.end()},
            .warnings = {warnings_.begin(), warnings_.end()}};
  }

  void end() const { ended_.ring(); }

  // Until the deadline, or until `fd` can be read. False once the monitor has ended.
  bool wait(const os::Deadline& deadline, int fd = -1) const {
    std::array<pollfd, 2> watched{{{ended_.fd(), POLLIN, 0}, {fd, POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), deadline.left_ms());
    return watched[0].revents == 0;
  }

 private:
  std::mutex mutex_;
  std::deque<MonitorSample> samples_;
  std::uint64_t forgotten_ = 0;
  std::set<std::string> warnings_;
  os::Doorbell ended_;
};

}  // namespace shakedown::monitor

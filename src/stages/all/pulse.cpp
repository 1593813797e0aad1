#include "stages/all/pulse.h"

#include <unistd.h>

#include <array>
#include <csignal>

#include "core/json.h"
#include "core/record_json.h"
#include "os/clock.h"
#include "os/progress_now.h"

namespace shakedown::stages {

PulseWriter::PulseWriter(const os::Path& folder) : file_(folder / pulse_name) {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  pulse_.machine = name.data();
  thread_ = std::thread(&PulseWriter::beat, this);
}

PulseWriter::~PulseWriter() {
  {
    const std::scoped_lock lock{mutex_};
    is_over_ = true;
  }
  woken_.notify_one();
  thread_.join();
  std::error_code ignored;
  std::filesystem::remove(file_, ignored);
}

void PulseWriter::enter(std::vector<std::string> stages, std::optional<Seconds> expected) {
  os::progress::forget_task();
  const std::scoped_lock lock{mutex_};
  pulse_.stages = std::move(stages);
  pulse_.expected_end_s.reset();
  if (expected) pulse_.expected_end_s = os::wall_clock_s() + expected->count();
  woken_.notify_one();
}

void PulseWriter::beat() {
  // A stage may wait for signals of its own.
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
  for (std::unique_lock lock{mutex_}; !is_over_; woken_.wait_for(lock, std::chrono::seconds{1})) {
    if (pulse_.stages.empty()) continue;
    const os::progress::Now now = os::progress::now();
    pulse_.at_s = os::wall_clock_s();
    pulse_.task = now.task;
    pulse_.share_done = now.share_done;
    pulse_.step = now.step;
    pulse_.step_time_s = now.step_time_s;
    try {
      os::write_file_atomically(file_, to_text(Json(pulse_), 2) + "\n");
    } catch (const Error&) {
      continue;  // The stage's own records will tell of a full disk.
    }
  }
}

}  // namespace shakedown::stages

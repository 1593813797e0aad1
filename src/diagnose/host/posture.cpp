#include <fcntl.h>
#include <fmt/format.h>
#include <re2/re2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/text.h"
#include "diagnose/host/ranks.h"
#include "os/clock.h"
#include "os/files.h"

namespace shakedown::diagnose {
namespace {

// Less than this from a thread in the background is a heartbeat or a log.
constexpr double working_bytes_per_s = 1e5;

std::string thread_file(pid_t pid, pid_t thread, const char* name) {
  return process_file(pid, fmt::format("task/{}/{}", thread, name));
}

// The number of the call that it is blocked in, and its arguments. Empty without ptrace rights.
std::vector<std::uint64_t> system_call_of(pid_t pid, pid_t thread) {
  std::vector<std::uint64_t> words;
  const std::string text = thread_file(pid, thread, "syscall");
  for (const std::string_view word : split_words(text)) {
    words.push_back(std::strtoull(std::string(word).c_str(), nullptr, 0));
  }
  if (words.size() < 7) words.clear();
  return words;
}

std::int64_t switches_of_thread(pid_t pid, pid_t thread) {
  static const RE2 counts{R"(\nvoluntary_ctxt_switches:\s+(\d+)\s+\w+:\s+(\d+))"};
  std::int64_t willing = 0;
  std::int64_t forced = 0;
  RE2::PartialMatch(thread_file(pid, thread, "status"), counts, &willing, &forced);
  return willing + forced;
}

std::string text_in_memory(pid_t pid, std::uint64_t address) {
  const os::Descriptor memory{
      ::open(fmt::format("/proc/{}/mem", pid).c_str(), O_RDONLY | O_CLOEXEC)};
  std::array<char, 512> text{};
  const bool is_read =
      ::pread(memory.get(), text.data(), text.size() - 1, static_cast<off_t>(address)) > 0;
  return is_read ? text.data() : "";
}

// Empty for a socket or a pipe without a name.
std::string file_of_call(pid_t pid, const std::vector<std::uint64_t>& call) {
  if (call.empty()) return "";
  if (call[0] == SYS_openat) return text_in_memory(pid, call[2]);
  constexpr std::array<std::uint64_t, 10> on_descriptors = {
      SYS_read,   SYS_write, SYS_pread64,   SYS_pwrite64, SYS_readv,
      SYS_writev, SYS_fsync, SYS_fdatasync, SYS_flock,    SYS_fcntl};
  if (std::ranges::count(on_descriptors, call[0]) == 0) return "";
  std::error_code closed;
  const std::string target =
      std::filesystem::read_symlink(fmt::format("/proc/{}/fd/{}", pid, call[1]), closed);
  return target.starts_with('/') ? target : "";
}

Posture posture_of_sleeper(const std::string& channel, const std::vector<std::uint64_t>& call) {
  static const RE2 sleeping{"nanosleep|pause|sigsuspend"};
  static const RE2 on_file{
      "wait_for_partner|fifo_open|lock_inode|flock|fuse|request_wait_answer|"
      "rpc_wait|nfs|ptlrpc"};
  const auto is_call = [&](std::uint64_t number) { return !call.empty() && call[0] == number; };
  if (contains(channel, "futex") || is_call(SYS_futex)) return Posture::on_lock;
  // Before 3.11, Python sleeps by selecting among no files.
  if (RE2::PartialMatch(channel, sleeping) || is_call(SYS_clock_nanosleep) ||
      is_call(SYS_nanosleep) || (is_call(SYS_pselect6) && call[1] == 0)) {
    return Posture::asleep;
  }
  if (RE2::PartialMatch(channel, on_file)) return Posture::on_file;
  return call.empty() && channel.size() < 2 ? Posture::unknown : Posture::polling;
}

}  // namespace

ProcessWatch::ProcessWatch(pid_t pid)
    : pid_(pid),
      began_(os::steady_now()),
      whole_(agent::counters_of_process(pid)),
      main_thread_(agent::counters_of_process(pid, true)),
      timed_waits_(threads_in_timed_waits()),
      first_turns_(turns()) {}

std::map<pid_t, std::int64_t> ProcessWatch::threads_in_timed_waits() const {
  std::map<pid_t, std::int64_t> switches;
  for (const std::string& task : os::paths_matching(fmt::format("/proc/{}/task/*", pid_))) {
    const pid_t thread = std::stoi(os::Path(task).filename());
    const std::vector<std::uint64_t> call = system_call_of(pid_, thread);
    if (!call.empty() && call[0] == SYS_futex && call[4] != 0) {
      switches[thread] = switches_of_thread(pid_, thread);
    }
  }
  return switches;
}

void ProcessWatch::sample() {
  const std::vector<std::string> stat = agent::process_stat_fields(pid_);
  const char state = stat.empty() ? '?' : stat[0][0];
  Posture posture = Posture::unknown;
  if (state == 'T' || state == 't') posture = Posture::stopped;
  if (state == 'R') posture = Posture::spinning;
  if (state == 'S' || state == 'D') {
    const std::string channel = thread_file(pid_, pid_, "wchan");
    const std::vector<std::uint64_t> call = system_call_of(pid_, pid_);
    const std::string file = file_of_call(pid_, call);
    posture = state == 'D' || !file.empty() ? Posture::on_file : posture_of_sleeper(channel, call);
    // A cgroup's freezer.
    if (contains(channel, "freezer") || contains(channel, "refrigerator"))
      posture = Posture::stopped;
    if (!file.empty()) file_ = file;
  }
  ++seen_[posture];
}

ProcessView ProcessWatch::view() const {
  if (seen_.empty()) return {pid_};
  Posture posture =
      std::ranges::max_element(seen_, {}, [](const auto& each) { return each.second; })->first;
  // A profiler or a throttle stops a process only for moments.
  if (posture == Posture::stopped && turns() != first_turns_) posture = Posture::unknown;
  if (posture == Posture::on_lock) {
    // Gloo waits for a peer with a timeout. An idle thread of its pool, and a lock, have none.
    const bool waits_for_peer = std::ranges::any_of(threads_in_timed_waits(), [&](const auto& now) {
      return timed_waits_.contains(now.first) && timed_waits_.at(now.first) == now.second;
    });
    if (waits_for_peer || system_call_of(pid_, pid_).empty()) posture = Posture::in_collective;
  }
  return {pid_, posture, posture == Posture::on_file ? file_ : ""};
}

double ProcessWatch::cpu() const {
  const auto ticks = agent::counters_of_process(pid_).processor_ticks - whole_.processor_ticks;
  return std::max(static_cast<double>(ticks), 0.0) / 100 / (os::steady_now() - began_).count();
}

bool ProcessWatch::is_at_work() const {
  const Seconds elapsed = os::steady_now() - began_;
  const agent::ProcessCounters now = agent::counters_of_process(pid_);
  const auto moved = static_cast<double>(now.bytes_read - whole_.bytes_read + now.bytes_written -
                                         whole_.bytes_written);
  return moved > working_bytes_per_s * elapsed.count() ||
         agent::activity_between(main_thread_, agent::counters_of_process(pid_, true), elapsed) ==
             agent::Activity::at_work;
}

std::int64_t ProcessWatch::turns() const {
  const std::string times = thread_file(pid_, pid_, "schedstat");
  return switches_of_thread(pid_, pid_) +
         parse_integer(times.substr(0, times.find(' '))).value_or(0);
}

}  // namespace shakedown::diagnose

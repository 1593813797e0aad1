#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <thread>

#include "core/json.h"
#include "core/text.h"
#include "diagnose/host/busy_gpus.h"
#include "diagnose/host/ranks.h"
#include "diagnose/waits.h"
#include "os/clock.h"
#include "stages/monitor/host/counters.h"

namespace shakedown::diagnose {
namespace {

constexpr double glances_in_a_slice = 100;
constexpr Seconds shortest_glance_gap{0.002};
constexpr int gpu_readings = 4;

// Follows a rank's main thread by glances, which neither stop it nor need ptrace.
class WaitTimer {
 public:
  explicit WaitTimer(const RankToTime& process)
      : pid_(process.pid),
        wchan_(::open(fmt::format("/proc/{}/wchan", pid_).c_str(), O_RDONLY | O_CLOEXEC)),
        is_pytorch_(contains(process_file(pid_, "maps"), "libtorch")),
        waits_{.rank = process.rank} {}

  void begin() { first_ = last_ = scheduled(); }

  // It is taken to have been where it is now for all of `since_last`. False once it has gone.
  bool glance(Seconds since_last) {
    std::array<char, 128> name{};
    const ssize_t length = ::pread(wchan_.get(), name.data(), name.size(), 0);
    if (length <= 0) return false;
    const std::string_view wchan{name.data(), static_cast<std::size_t>(length)};
    has_shown_a_name_ = has_shown_a_name_ || wchan != "0";
    if (!is_waiting_for_peers(wchan, is_pytorch_)) working_ += since_last;
    return true;
  }

  void end_slice(Seconds length) {
    const Scheduled before = std::exchange(last_, scheduled());
    const auto share = [&](Seconds part) { return std::round(1000 * (part / length)) / 1000; };
    waits_.working.push_back(share(std::exchange(working_, {})));
    waits_.queueing.push_back(share(last_.queueing - before.queueing));
    watched_ += length;
    waits_.computing = (last_.running - first_.running) / watched_;
  }

  RankWaits result() const {
    // "0" stands for a running thread, but also for whatever the kernel will not tell.
    const Seconds awake = last_.running + last_.queueing - first_.running - first_.queueing;
    return has_shown_a_name_ || awake > 0.8 * watched_ ? waits_ : RankWaits{.rank = waits_.rank};
  }

 private:
  struct Scheduled {
    Seconds running{0};
    Seconds queueing{0};
  };

  Scheduled scheduled() const {
    const std::string text = process_file(pid_, "schedstat");
    const std::vector<std::string_view> words = split_words(text);
    if (words.size() < 2) return last_;
    return {Seconds{parse_finite(words[0]).value_or(0) / 1e9},
            Seconds{parse_finite(words[1]).value_or(0) / 1e9}};
  }

  int pid_;
  os::Descriptor wchan_;
  bool is_pytorch_;
  RankWaits waits_;
  bool has_shown_a_name_ = false;
  Seconds working_{0};
  Seconds watched_{0};
  Scheduled first_;
  Scheduled last_;
};

// Nothing if a rank ends meanwhile.
std::vector<RankWaits> time_ranks(const WaitsQuestion& question) {
  std::vector<WaitTimer> timers(question.ranks.begin(), question.ranks.end());
  const Seconds gap = std::max(question.slice / glances_in_a_slice, shortest_glance_gap);
  for (WaitTimer& timer : timers) timer.begin();
  const Seconds began = os::steady_now();
  Seconds now = began;
  for (int slice = 1; slice <= question.slices && !timers.empty(); ++slice) {
    const Seconds slice_began = now;
    do {
      std::this_thread::sleep_for(gap);
      const Seconds before = std::exchange(now, os::steady_now());
      for (WaitTimer& timer : timers) {
        if (!timer.glance(now - before)) return {};
      }
    } while (now + gap / 2 < began + slice * question.slice);
    for (WaitTimer& timer : timers) timer.end_slice(now - slice_began);
  }
  std::vector<RankWaits> ranks(timers.size());
  std::ranges::transform(timers, ranks.begin(), &WaitTimer::result);
  return ranks;
}

std::vector<GpuAtWork> watch_gpu_clocks(const WaitsQuestion& question) {
  std::vector<std::string> readings = {ask_for_gpu_clocks()};
  while (readings.size() < gpu_readings && !readings.back().empty()) {
    std::this_thread::sleep_for(question.slice * question.slices / (gpu_readings - 1));
    readings.push_back(ask_for_gpu_clocks());
  }
  return gpus_at_work(readings, ask_for_gpu_processes(), question.ranks);
}

}  // namespace

bool is_waiting_for_peers(std::string_view wchan, bool is_pytorch) {
  const auto has_any = [&](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](std::string_view part) { return contains(wchan, part); });
  };
  return has_any({"futex", "sk_wait", "wait_woken", "sk_stream", "unix_stream", "wait_for_more"}) ||
         (!is_pytorch && has_any({"poll", "select"}));
}

Json time_waits(const Json& arguments) {
  auto question = arguments.get<WaitsQuestion>();
  if (question.mark) {
    for (const RankProcess& found : find_ranks(*question.mark)) {
      if (found.rank) question.ranks.push_back({*found.rank, found.pid});
    }
  }
  const monitor::HostCounters counters{"/", monitor::traffic_interfaces()};
  monitor::CounterGrowth growth;
  growth.advance(counters.read());
  HostWaits host;
  const auto uses_gpu = [](const RankToTime& rank) { return open_files_of(rank.pid).has_gpu; };
  if (std::ranges::any_of(question.ranks, uses_gpu)) {
    for (const RankToTime& process : question.ranks) host.ranks.push_back({process.rank, true});
    host.gpus = watch_gpu_clocks(question);
  } else {
    host.ranks = time_ranks(question);
  }
  for (const auto& [signal, count] : growth.advance(counters.read())) {
    const SignalKind& kind = kind_of(signal);
    if (kind.unit == SignalKind::Unit::events && kind.worse == SignalKind::Worse::higher)
      host.link_trouble[kind.label] = count;
  }
  return host;
}

}  // namespace shakedown::diagnose

#include "fleet/agent/job_sentry.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <memory>
#include <mutex>
#include <set>
#include <thread>

#include "core/json.h"
#include "core/text.h"
#include "os/files.h"

namespace shakedown::agent {
namespace {

// The kernel headers that go with glibc 2.28 lack this, which is the same on x86-64 and aarch64.
constexpr long pidfd_open_call = 434;
constexpr int sentry_look_interval_ms = 250;
constexpr Seconds activity_window{2};
constexpr Seconds longest_watch{10};
constexpr Seconds job_kill_limit{10};

// PIDFD_GET_INFO, which older headers lack.
std::optional<os::ExitStatus> status_kept_by_kernel(const os::Descriptor& handle) {
  constexpr std::uint64_t with_exit = 8;
  struct Info {
    std::uint64_t mask = with_exit;
    std::uint64_t cgroup = 0;
    std::array<std::uint32_t, 11> ids{};
    std::int32_t wait_status = 0;
  } info;
  const bool known = ::ioctl(handle.get(), _IOWR(0xFF, 11, Info), &info) == 0;
  if (!known || (info.mask & with_exit) == 0) return std::nullopt;
  return os::ExitStatus::from_wait_status(info.wait_status);
}

std::optional<os::ExitStatus> status_of_ended(pid_t id, const os::Descriptor& handle) {
  constexpr std::size_t exit_code = 49;
  const std::vector<std::string> stat = process_stat_fields(id);
  if (stat.size() <= exit_code || stat[0] != "Z") return status_kept_by_kernel(handle);
  return os::ExitStatus::from_wait_status(
      static_cast<int>(parse_integer(stat[exit_code]).value_or(0)));
}

// It changes whenever the process runs.
std::string context_switches_of(pid_t id) {
  const std::string status = os::read_file(fmt::format("/proc/{}/status", id)).value_or("");
  return status.substr(std::min(status.find("voluntary_ctxt_switches"), status.size()));
}

std::string descriptor_target(pid_t id, int descriptor) {
  std::error_code gone;
  return std::filesystem::read_symlink(fmt::format("/proc/{}/fd/{}", id, descriptor), gone);
}

// As `train.py` in `train.py | tee log`.
bool is_piped_into_tee(const MarkedProcess& process, const std::vector<MarkedProcess>& tees) {
  return std::ranges::any_of(tees, [&](const MarkedProcess& tee) {
    if (tee.parent != process.parent || tee.id == process.id) return false;
    const std::string pipe = descriptor_target(tee.id, STDIN_FILENO);
    return pipe.starts_with("pipe:") && descriptor_target(process.id, STDOUT_FILENO) == pipe &&
           descriptor_target(process.parent, STDOUT_FILENO) != pipe;
  });
}

class JobSentry {
 public:
  explicit JobSentry(const std::string& its_mark) : mark(its_mark), finder_(its_mark) {}

  JobNews wait_for_news() {
    const std::scoped_lock lock{mutex_};
    const bool had_stopped = !stopped_.empty();
    const bool watched_tee = watches_tee();
    for (const os::Deadline deadline{longest_watch};;) {
      std::vector<pollfd> handles;
      handles.reserve(ranks_.size());
      for (const auto& [id, rank] : ranks_) handles.push_back({rank.handle.get(), POLLIN, 0});
      ::poll(handles.data(), handles.size(), sentry_look_interval_ms);
      const std::vector<MarkedProcess> processes = finder_.find();
      JobNews news{follow_ranks(processes), follow_stopped(processes), follow_activity(processes),
                   watches_tee()};
      if (!news.ended.empty() || news.stopped || had_stopped || news.activity != Activity::idle ||
          news.watches_tee != watched_tee || deadline.passed()) {
        return news;
      }
    }
  }

  const std::string mark;

 private:
  struct Rank {
    std::string name;
    os::Descriptor handle;
    bool is_behind_tee = false;
  };
  struct Stop {
    std::string switches;
    Seconds since{0};
  };

  bool watches_tee() const {
    return std::ranges::any_of(ranks_, [](const auto& rank) { return rank.second.is_behind_tee; });
  }

  std::vector<RankEnd> follow_ranks(const std::vector<MarkedProcess>& processes) {
    std::vector<MarkedProcess> tees = processes;
    std::erase_if(tees, [](const MarkedProcess& process) { return process.name != "tee"; });
    // As `grep` in `train.py | grep -v Warning | tee log`, which hides a status just as well.
    static const std::set<std::string> filters = {"grep", "sed", "awk", "gawk", "mawk", "tr", "ts"};
    for (auto each = processes.rbegin(); each != processes.rend(); ++each) {
      if (filters.contains(each->name) && is_piped_into_tee(*each, tees)) tees.push_back(*each);
    }
    std::map<pid_t, Rank> living;
    for (const MarkedProcess& process : processes) {
      if (auto known = ranks_.extract(process.id)) {
        living.insert(std::move(known));
      } else if (process.is_rank || is_piped_into_tee(process, tees)) {
        const auto handle = static_cast<int>(::syscall(pidfd_open_call, process.id, 0));
        living[process.id] = {process.name, os::Descriptor{handle}, !process.is_rank};
      }
    }
    std::vector<RankEnd> ended;
    for (auto& [id, rank] : ranks_) {
      // A process that is ending loses its environment, and so its mark, before it has a status.
      const std::vector<std::string> stat = process_stat_fields(id);
      if (!stat.empty() && stat[0] != "Z") {
        living[id] = std::move(rank);
      } else {
        ended.push_back({rank.name, status_of_ended(id, rank.handle), rank.is_behind_tee});
      }
    }
    ranks_ = std::move(living);
    return ended;
  }

  std::optional<StoppedProcess> follow_stopped(const std::vector<MarkedProcess>& processes) {
    std::map<pid_t, Stop> still;
    std::optional<StoppedProcess> longest;
    for (const MarkedProcess& process : processes) {
      if (process.state != 'T') continue;
      Stop& stop = still[process.id] = {context_switches_of(process.id), os::steady_now()};
      if (stopped_[process.id].switches == stop.switches) stop.since = stopped_[process.id].since;
      const double for_s = (os::steady_now() - stop.since).count();
      if (!longest || for_s > longest->for_s) longest = {process.name, for_s};
    }
    stopped_ = std::move(still);
    return longest;
  }

  // The most that any has done since the last look. It reads /proc alone, which stalled storage
  // cannot block.
  Activity follow_activity(const std::vector<MarkedProcess>& processes) {
    const Seconds now = os::steady_now();
    if (measured_at_ && now - *measured_at_ < activity_window) return Activity::idle;
    const Seconds elapsed = now - measured_at_.value_or(now - activity_window);
    measured_at_ = now;
    std::map<pid_t, ProcessCounters> earlier = std::exchange(counters_, {});
    Activity most = Activity::idle;
    for (const MarkedProcess& process : processes) {
      // Weights & Biases goes on logging beside a job that hangs.
      if (process.is_keeper || process.name.starts_with("wandb")) continue;
      const ProcessCounters& counters = counters_[process.id] = counters_of_process(process.id);
      most = std::max(most, activity_between(earlier[process.id], counters, elapsed));
    }
    return most;
  }

  std::mutex mutex_;
  JobProcessFinder finder_;
  std::optional<Seconds> measured_at_;
  std::map<pid_t, ProcessCounters> counters_;
  std::map<pid_t, Rank> ranks_;
  std::map<pid_t, Stop> stopped_;
};

std::mutex sentry_mutex;
std::shared_ptr<JobSentry> current_sentry;

std::shared_ptr<JobSentry> sentry_for(const std::string& mark) {
  const std::scoped_lock lock{sentry_mutex};
  if (!current_sentry || current_sentry->mark != mark) {
    current_sentry = std::make_shared<JobSentry>(mark);
  }
  return current_sentry;
}

// The keepers end by themselves, and report.
std::vector<MarkedProcess> job_without_keepers(const std::string& mark) {
  std::vector<MarkedProcess> processes = find_job_processes(mark);
  std::erase_if(processes, [](const MarkedProcess& process) { return process.is_keeper; });
  return processes;
}

// Returns how many are left at the deadline.
std::size_t signal_until_gone(const std::string& mark, std::vector<MarkedProcess> processes,
                              int signal, Seconds limit) {
  for (const os::Deadline deadline{limit}; !processes.empty() && !deadline.passed();) {
    for (const MarkedProcess& process : processes) ::kill(process.id, signal);
    // A second SIGTERM would cut short what the first began.
    if (signal == SIGTERM) signal = SIGCONT;
    std::this_thread::sleep_for(std::chrono::milliseconds{signal == SIGKILL ? 5 : 50});
    processes = job_without_keepers(mark);
  }
  return processes.size();
}

}  // namespace

Json watch_job(const Json& arguments) { return sentry_for(arguments.at("mark"))->wait_for_news(); }

Json end_job(const Json& arguments) {
  const std::string mark = arguments.at("mark");
  const Seconds grace{arguments.value("grace_s", 0.0)};
  std::vector<MarkedProcess> processes = job_without_keepers(mark);
  const auto stopped = std::ranges::find(processes, 'T', &MarkedProcess::state);
  Json answer = {{"stopped", stopped == processes.end() ? Json() : Json(stopped->name)}};
  if (grace > Seconds{0}) {
    signal_until_gone(mark, processes, SIGTERM, grace);
    processes = job_without_keepers(mark);
  }
  answer["left"] = signal_until_gone(mark, processes, SIGKILL, job_kill_limit);
  return answer;
}

Json signal_workers(const Json& arguments) {
  const std::vector<MarkedProcess> processes = job_without_keepers(arguments.at("mark"));
  std::map<pid_t, pid_t> parents;
  std::set<pid_t> above_ranks;
  for (const MarkedProcess& process : processes) parents[process.id] = process.parent;
  for (const MarkedProcess& process : processes) {
    if (!process.is_rank) continue;
    for (pid_t above = process.parent; above_ranks.insert(above).second;) above = parents[above];
  }
  int count = 0;
  for (const MarkedProcess& process : processes) {
    const bool is_worker =
        above_ranks.empty() || (process.is_rank && !above_ranks.contains(process.id));
    if (is_worker && ::kill(process.id, arguments.at("signal").get<int>()) == 0) ++count;
  }
  return count;
}

Json find_rival(const Json& arguments) {
  const std::string same_folder =
      job_folder_variable + "=" + arguments.at("folder").get<std::string>() + '\0';
  const std::string own_mark =
      job_mark_variables.front() + "=" + arguments.at("mark").get<std::string>();
  for (const pid_t id : all_process_ids()) {
    const std::string variables =
        '\0' + os::read_file(fmt::format("/proc/{}/environ", id)).value_or("");
    if (contains(variables, '\0' + same_folder) && !contains(variables, '\0' + own_mark))
      return {{"process", id}};
  }
  return {{"process", 0}};
}

void end_watched_job() {
  const std::scoped_lock lock{sentry_mutex};
  if (current_sentry) end_job({{"mark", current_sentry->mark}});
}

}  // namespace shakedown::agent

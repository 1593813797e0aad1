#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "core/text.h"
#include "lab/child.h"
#include "lab/parts.h"
#include "os/descendants.h"
#include "os/own_addresses.h"
#include "os/process.h"
#include "os/random_token.h"

namespace shakedown::lab {
namespace {

bool process_is_stopped(pid_t id) {
  const std::vector<std::string> stat = os::process_stat_fields(id);
  return !stat.empty() && stat[0] == "T";
}

// Stops processes until they have paid their debt of time.
class Brake {
 public:
  explicit Brake(double share) : share_(share) {}
  ~Brake() {
    for (const auto& [id, account] : accounts_) {
      if (account.is_held) ::kill(id, SIGCONT);
    }
  }

  void charge() {
    const std::map<pid_t, Seconds> demand = demand_.since_last();
    std::erase_if(accounts_, [&](const auto& entry) { return !demand.contains(entry.first); });
    for (const auto& [id, time] : demand) {
      Account& account = accounts_[id];
      account.debt += time * share_ / (1 - share_);
      // One that someone else has stopped must stay so.
      if (account.is_held || account.debt < shortest_stop || process_is_stopped(id)) continue;
      account.is_held = ::kill(id, SIGSTOP) == 0;
    }
  }

  // Returns whether any process is still held.
  bool collect() {
    bool holds_any = false;
    for (auto& [id, account] : accounts_) {
      if (!account.is_held) continue;
      // A process that waits for a core stops only once it has one.
      if (!account.stopped_at && process_is_stopped(id)) account.stopped_at = os::steady_now();
      const Seconds paid = os::steady_now() - account.stopped_at.value_or(Seconds::max());
      if (paid >= account.debt) {
        ::kill(id, SIGCONT);
        account = {.debt = account.debt - paid};
      }
      holds_any = holds_any || account.is_held;
    }
    return holds_any;
  }

 private:
  static constexpr Seconds shortest_stop{0.004};

  struct Account {
    Seconds debt{0};
    bool is_held = false;
    std::optional<Seconds> stopped_at;
  };

  double share_;
  Demand demand_;
  std::map<pid_t, Account> accounts_;
};

// Every process loses this share of the time in which it wants to run.
void slow_processes(double share, const std::function<bool()>& goes_on) {
  ::prctl(PR_SET_NAME, "lab-slow-cpu");
  Brake brake{share};
  for (os::Deadline next_charge{Seconds{0}}; share > 0 && goes_on();) {
    if (next_charge.passed()) {
      brake.charge();
      next_charge = os::Deadline{Seconds{0.01}};
    }
    std::this_thread::sleep_for(brake.collect() ? Seconds{300e-6} : next_charge.left());
  }
}

// Goes to the host, and leaves a process there that lasts until the same command is given again.
int start_ailment(const std::string& host, const std::vector<std::string>& command,
                  const std::function<void(const std::function<bool()>&)>& ail) {
  require_host(host);
  if (os::own_hostname() != host) {
    std::vector<std::string> there = {state_folder / "bin/shakedown", "lab"};
    there.insert(there.end(), command.begin(), command.end());
    return exec_on_host(host, there);
  }
  const os::Path marker = state_folder / (host + "." + command.at(0));
  const std::string token = os::random_token(16);
  os::write_file_atomically(marker, token);
  const pid_t child = ::fork();
  if (child < 0) throw os::system_error("start a process on " + host, namespace_advice());
  if (child > 0) return 0;
  exit_after([&] {
    ::setsid();
    for (int stream = 0; stream < 3; ++stream) ::close(stream);
    fill_closed_streams();
    os::ask_for_prompt_wakeups();
    bool was_silent = false;
    ail([&] {
      // A freeze stops this process too, and must not be undone before it does.
      if (!was_silent && is_silent(host)) {
        was_silent = true;
        std::this_thread::sleep_for(Seconds{1});
      }
      return os::read_file(marker) == token;
    });
    return 0;
  });
}

double parse_slowdown(std::string_view text) {
  const double share = parse_share(text);
  if (share <= 0.95) return share;
  throw bad_input({}, in_quotes(text) + " would leave the host standing still",
                  "give at most 95%, or use `shakedown lab freeze`");
}

}  // namespace

std::map<pid_t, Seconds> Demand::since_last() {
  std::map<pid_t, Seconds> of_processes;
  std::map<pid_t, Seconds> of_threads;
  for (const pid_t id : os::all_process_ids()) {
    if (id == 1 || id == ::getpid()) continue;
    const os::Path folder = "/proc/" + std::to_string(id);
    // The lab's own processes on a host are its first one's namesakes.
    if (os::read_file(folder / "comm").value_or("").starts_with("lab-")) continue;
    for (const pid_t thread : os::all_process_ids(folder / "task")) {
      const std::string text =
          os::read_file(folder / "task" / std::to_string(thread) / "schedstat").value_or("");
      const std::vector<std::string_view> fields = split_words(text);
      if (fields.size() < 2) continue;
      const Seconds total = std::chrono::nanoseconds{parse_integer(fields[0]).value_or(0) +
                                                     parse_integer(fields[1]).value_or(0)};
      of_threads[thread] = total;
      const Seconds growth = is_first_ ? Seconds{0} : total - of_threads_[thread];
      of_processes[id] = std::max(of_processes[id], growth);
    }
  }
  of_threads_ = std::move(of_threads);
  is_first_ = false;
  return of_processes;
}

int slow_cpu(const std::string& host, const std::string& share_as_typed) {
  const double share = located({"SHARE"}, [&] { return parse_slowdown(share_as_typed); });
  if (!os::read_file("/proc/self/schedstat")) {
    throw could_not_run("this kernel does not count how long a process has run",
                        "use one that was built with CONFIG_SCHED_INFO");
  }
  return start_ailment(host, {"slow-cpu", host, share_as_typed},
                       [&](const auto& goes_on) { slow_processes(share, goes_on); });
}

int flip_bit(const std::string& host) { return start_ailment(host, {"flip-bit", host}, flip_bits); }

}  // namespace shakedown::lab

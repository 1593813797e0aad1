#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "core/json.h"
#include "fleet/connection.h"
#include "fleet/fleet.h"
#include "fleet/held_job.h"
#include "os/last_words.h"

namespace shakedown::fleet {

// Beyond a process's grace, and for an agent to shut down.
constexpr Seconds teardown_limit{12};

Error lost_host_error(const std::string& host, const Loss& loss);

// A thread of its own moves the bytes, so that leases hold while the caller is busy.
struct Fleet::State {
  using Lock = std::unique_lock<std::mutex>;

  State(Launcher its_launcher, FleetOptions its_options);
  ~State();

  void run_pump();
  void hear(const std::string& host);
  void make_round();
  void dial_more();
  // False while the host waits for its pod, and if it gets none.
  bool has_pod_to_dial(const std::string& host, Connection& connection);
  void dial(const std::string& host, Connection& connection);
  void notice_own_pause();
  void judge_absences();
  void file_message(const std::string& host, Connection& connection, Json message);
  void announce_loss(const std::string& host);
  Event take_event();
  // We were stopped ourselves, and have yet to catch up.
  bool was_just_paused() const;

  struct Request {
    std::string host;
    const Connection* connection = nullptr;
  };
  // An agent sends little beyond what has been taken, which bounds their number.
  struct WaitingEvent {
    Event event;
    Connection* connection = nullptr;
    std::uint64_t number = 0;
    std::size_t bytes = 0;
  };

  const Launcher launcher;
  FleetOptions options;
  std::mutex mutex;
  std::condition_variable changed;
  os::Doorbell doorbell;
  os::Poller poller;
  bool closing = false;
  // Dismisses the agents if this process is killed. None where they are to outlive it.
  std::optional<os::LastWords> last_words;
  std::map<std::string, int> host_numbers;
  std::vector<std::string> numbered_hosts;
  std::optional<Error> own_shortage;

  Connections connections;
  // Lost ones that a newer connection has replaced. Callers may still hold their facts.
  std::list<Connections::node_type> retired;
  HeldJob job{connections};
  bool may_adopt = false;
  // By host: those that start() has yet to give, and the time of the last line that was saved.
  std::map<std::string, std::deque<ProcessId>> adopted;
  std::map<std::string, double> saved_until_s;

  Seconds turned_at = os::steady_now();
  Seconds paused_at{-1e9};
  Seconds outage_at{-1e9};
  Seconds deaf_at{-1e9};
  std::map<std::string, Seconds> away_at;
  // Those that the news has named as away.
  std::set<std::string> absent;
  std::vector<std::string> news;

  // Unlike those of an earlier fleet, whose replies may yet come.
  std::uint64_t last_id = static_cast<std::uint64_t>(os::wall_clock_s() * 1e6);
  std::map<RequestId, Request> requests;
  // To its host.
  std::map<ProcessId, std::string> running;
  std::map<RequestId, Json> replies;
  std::deque<WaitingEvent> events;
  std::thread pump;
};

}  // namespace shakedown::fleet

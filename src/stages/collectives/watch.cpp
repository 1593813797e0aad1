#include "stages/collectives/watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "collective/worker_protocol.h"
#include "core/text.h"
#include "job/complaints.h"
#include "os/progress.h"

namespace shakedown::collectives {
namespace {

// A rank that has spoken and then says nothing for this long is frozen, whatever the stall limit.
constexpr Seconds rank_silence_limit{10};
// Every live rank speaks within this time, even one that waits for a frozen one.
constexpr Seconds roll_call_time = 4 * collective::heartbeat_interval;
constexpr Seconds late_row_time{0.5};
constexpr Seconds failed_sweep_grace{0.2};

std::string blame_for_silence(const std::vector<Rank>& silent, const RankMap& planned,
                              bool through_mpirun) {
  const std::string& first_host = planned.front().host;
  if (through_mpirun && silent.size() == planned.size())
    return "mpirun on " + first_host + " stopped responding";
  std::vector<std::string> names;
  std::set<std::string> hosts;
  for (const Rank& rank : silent) {
    names.push_back(fmt::format("rank {} on {}", rank.rank, rank.host));
    hosts.insert(rank.host);
  }
  const auto other_hosts = static_cast<std::size_t>(planned.back().node_rank);
  if (through_mpirun && !hosts.contains(first_host) && hosts.size() == other_hosts &&
      other_hosts > 1) {
    return first_host + " lost contact with every other host";
  }
  return list_briefly(names) + " stopped responding";
}

class SweepWatcher {
 public:
  SweepWatcher(const fleet::Fleet& fleet, fleet::Gang& gang, const Hosts& hosts,
               const SweepCourse& course, Seconds stall_limit)
      : fleet_(fleet),
        gang_(gang),
        planned_(rank_map_of(hosts)),
        hosts_(list_briefly(names_of(hosts), 4)),
        course_(course),
        stall_limit_(stall_limit),
        next_row_by_(std::max(stall_limit, least_sweep_start_limit)),
        heard_at_(planned_.size()) {}

  CollectiveSweep watch() {
    while (!is_over()) {
      take_events(collective::heartbeat_interval);
      excuse_if_deaf();
      if (next_row_by_.left() < roll_call_time || a_rank_is_silent()) call_roll();
    }
    if (sweep_.failure || fallen_) stop_after_failure();
    std::ranges::sort(sweep_.ranks, {}, &Rank::rank);
    return sweep_;
  }

 private:
  std::size_t steps() const { return course_.calls.size() + course_.group_steps.size(); }
  std::size_t steps_done() const { return sweep_.rows.size() + group_reports_; }

  bool is_over() const {
    // The last row may overtake another host's greeting.
    const bool is_complete = steps_done() >= steps() && sweep_.ranks.size() == planned_.size();
    return sweep_.failure || fallen_ || is_complete || steps() == 0;
  }

  std::string step_under_way() const {
    const std::size_t step = std::min(steps_done(), steps() - 1);
    if (step >= course_.calls.size()) return course_.group_steps.at(step - course_.calls.size());
    const collective::Call& call = course_.calls[step];
    return fmt::format("{} of {}", name_of(call), format_size(Bytes{call.size_bytes()}));
  }

  std::string place() const {
    return sweep_.ranks.empty() ? "while " + course_.library + " was starting"
                                : "during " + step_under_way();
  }

  void take_events(Seconds time) {
    const auto read = [&](const std::string&, const fleet::OutputLine& line) {
      const std::size_t before = steps_done() + sweep_.ranks.size();
      take_line(line.text);
      if (steps_done() + sweep_.ranks.size() > before) note_progress();
    };
    const auto note_end = [&](const std::string& host, const fleet::ProcessEnd& end) {
      if (end.status.code == 0 && !gang_.finished()) return;
      fallen_ =
          fmt::format("{} on {} {}", gang_.label(end.process), host, os::describe(end.status));
    };
    gang_.listen(os::Deadline{time},
                 {read, note_end,
                  [&](const auto&, const fleet::HostLost& lost) { sweep_.failure = lost.cause; },
                  [&] { return is_over(); }});
  }

  // News of a failure can overtake the last row, which comes from another host.
  void stop_after_failure() {
    const fleet::Handlers rows{.on_line = [&](const std::string&, const fleet::OutputLine& line) {
      const auto message = collective::parse_sweep_message(line.text);
      if (message && message->row && !has_misplaced_rank_) sweep_.rows.push_back(*message->row);
    }};
    // Rank 0 may be about to print it.
    if (fallen_) gang_.listen(os::Deadline{late_row_time}, rows);
    gang_.stop(failed_sweep_grace, rows);
    if (fallen_)
      sweep_.failure =
          fmt::format("{} {}{}", *fallen_, place(), complaints_.said_by(course_.library));
  }

  void note_progress() {
    next_row_by_ = os::Deadline{stall_limit_};
    os::progress::show("collectives: " + counted(planned_.size(), "rank") + " on " + hosts_,
                       static_cast<double>(steps_done()) / static_cast<double>(steps()),
                       step_under_way());
  }

  void take_line(const std::string& text) {
    if (const auto error = collective::parse_worker_error(text)) {
      sweep_.failure = "host " + error->cause;
      sweep_.next_step = error->next_step;
      return;
    }
    const auto message = collective::parse_sweep_message(text);
    if (!message) {
      const std::size_t rows = sweep_.rows.size();
      if (course_.read_line) course_.read_line(text, sweep_);
      const bool is_routine = text.starts_with('#') || contains(text, " NCCL INFO ");
      if (sweep_.rows.size() == rows && !is_routine) complaints_.remember(text);
      return;
    }
    heard_at_.at(static_cast<std::size_t>(message->rank)) = os::steady_now();
    if (message->host) take_greeting(*message);
    if (message->transport) sweep_.transport = message->transport;
    if (message->row) sweep_.rows.push_back(*message->row);
    if (message->group) {
      std::erase_if(sweep_.groups,
                    [&](const auto& row) { return row.group == message->group->group; });
      sweep_.groups.push_back(*message->group);
      ++group_reports_;
    }
  }

  void take_greeting(const collective::SweepMessage& message) {
    const Rank& rank = planned_.at(static_cast<std::size_t>(message.rank));
    if (message.rank == 0) sweep_.library = message.library;
    if (message.host == rank.host && message.hostname == fleet_.facts(rank.host).hostname) {
      sweep_.ranks.push_back(rank);
      return;
    }
    has_misplaced_rank_ = true;
    sweep_.failure =
        fmt::format("rank {} belongs on {} but ran on {}, which calls itself {}", rank.rank,
                    rank.host, message.host.value_or("?"), message.hostname.value_or("?"));
  }

  // For so long that a roll call would take it to the limit.
  bool a_rank_is_silent() const {
    const Seconds since = os::steady_now() - (rank_silence_limit - roll_call_time);
    return std::ranges::any_of(heard_at_, [&](const auto& at) { return at && *at < since; });
  }

  // While we were paused or could reach no host, the ranks' silence was our own.
  bool excuse_if_deaf() {
    if (!fleet_.is_deaf()) return false;
    next_row_by_ = os::Deadline{next_row_by_.span()};
    for (std::optional<Seconds>& at : heard_at_) {
      if (at) at = os::steady_now();
    }
    return true;
  }

  std::vector<Rank> silent_through_roll_call() {
    const Seconds start = os::steady_now();
    take_events(roll_call_time);
    std::vector<Rank> silent = planned_;
    std::erase_if(silent, [&](const Rank& rank) {
      return heard_at_[static_cast<std::size_t>(rank.rank)] >= start;
    });
    return silent;
  }

  void call_roll() {
    std::vector<Rank> silent = silent_through_roll_call();
    // A rank may have frozen just after it answered.
    if (silent.empty() && next_row_by_.passed()) silent = silent_through_roll_call();
    if (is_over() || excuse_if_deaf()) return;
    if (!next_row_by_.passed() && (silent.empty() || !a_rank_is_silent())) return;
    sweep_.failure = describe_stall(silent) + complaints_.said_by(course_.library);
    if (silent.empty()) {
      sweep_.next_step =
          "allow more time or use smaller sizes, and let the hosts reach each other on all TCP "
          "ports";
    }
  }

  std::string describe_stall(const std::vector<Rank>& silent) const {
    if (silent.empty()) {
      return fmt::format(
          "no result came for {} {}, though every rank is alive: the network is too slow for "
          "this size, or it drops {}'s connections",
          format_duration(stall_limit_), place(), course_.library);
    }
    // Over NCCL the other ranks start only once the first has made its id.
    if (!course_.through_mpirun && sweep_.ranks.empty() && gang_.running_count() == 1) {
      return fmt::format("rank 0 on {} got stuck {}", planned_.front().host, place());
    }
    return blame_for_silence(silent, planned_, course_.through_mpirun) + " " + place();
  }

  const fleet::Fleet& fleet_;
  fleet::Gang& gang_;
  RankMap planned_;
  std::string hosts_;
  const SweepCourse& course_;
  Seconds stall_limit_;
  os::Deadline next_row_by_;
  std::vector<std::optional<Seconds>> heard_at_;
  job::Complaints complaints_;
  std::size_t group_reports_ = 0;
  // The process whose end was the sweep's, and how it ended.
  std::optional<std::string> fallen_;
  bool has_misplaced_rank_ = false;
  CollectiveSweep sweep_;
};

}  // namespace

CollectiveSweep watch_sweep(const fleet::Fleet& fleet, fleet::Gang& gang, const Hosts& hosts,
                            const SweepCourse& course, Seconds stall_limit) {
  return SweepWatcher{fleet, gang, hosts, course, stall_limit}.watch();
}

}  // namespace shakedown::collectives

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/text.h"
#include "diagnose/clues.h"
#include "diagnose/readers.h"

namespace shakedown::diagnose {
namespace {

// Where saved files name no hosts.
constexpr int usual_ranks_per_host = 8;
constexpr std::size_t most_hosts_at_fault = 3;

}  // namespace

Lineup::Lineup(const Scene& its_scene) : scene(its_scene) {
  std::set<int> seen;
  for (const RankView& rank : scene.ranks) {
    all.push_back(&rank);
    if (rank.rank) seen.insert(*rank.rank);
    has_blocking_waits_ = has_blocking_waits_ || rank.main.posture == Posture::in_collective;
    has_several_hosts_ = has_several_hosts_ || rank.host != scene.ranks.front().host;
  }
  if (seen.empty() || std::ssize(scene.ranks) >= scene.world) return;
  for (int rank = 0; rank < scene.world; ++rank) {
    if (!seen.contains(rank)) unseen.push_back(rank);
  }
}

bool Lineup::waits(const RankView& rank) const {
  using enum Posture;
  const Posture posture = rank.main.posture;
  const Stack& stack = rank.main.stack;
  if (posture == stopped || posture == on_file || waits_locally(stack)) return false;
  if (posture == spinning) {
    return (rank.uses_gpu || (rank.uses_mpi && !has_blocking_waits_)) &&
           (!is_loading_data(stack) || !collective_in(stack).empty());
  }
  if (posture == in_collective || !collective_in(stack).empty()) return true;
  return posture != asleep && has_open_call(rank);
}

bool Lineup::share_a_cause(const Ranks& ranks) const {
  if (ranks.size() < 2) return false;
  std::set<std::string> hosts;
  for (const RankView* rank : ranks) {
    hosts.insert(
        rank->host.value_or(std::to_string(rank->rank.value_or(0) / usual_ranks_per_host)));
  }
  if (hosts.size() == 1 && has_several_hosts_) return false;
  return 3 * ranks.size() >= scene.ranks.size() || hosts.size() > most_hosts_at_fault ||
         (hosts.size() > 1 && all_want_storage(ranks));
}

Clue Lineup::absent(const Ranks& ranks, const std::string& missed) const {
  if (share_a_cause(ranks)) {
    const std::string where = whereabouts_of(ranks.front()->main);
    return {.remark = fmt::format("{} have not arrived{}, so the cause is likely one that they "
                                  "share, such as storage",
                                  counted(ranks.size(), "rank"),
                                  where.empty() ? "" : " (the first is " + where + ")")};
  }
  Clue clue;
  for (const RankView* rank : ranks) {
    std::string text = whereabouts_of(rank->main);
    if (text.empty()) {
      text = "never arrived" + (missed.empty() ? "" : " at " + missed);
    } else if (scene.still_s) {
      text = fmt::format("has been {}{} for {}", text, rank->main.stack.empty() ? "" : ",",
                         format_duration(Seconds{std::round(*scene.still_s)}));
    } else {
      text = "is " + text;
    }
    if (rank->helper) {
      text += fmt::format(", and its process {} is {}", rank->helper->pid,
                          whereabouts_of(*rank->helper));
    }
    const bool is_frozen = rank->main.posture == Posture::stopped ||
                           (rank->helper && rank->helper->posture == Posture::stopped);
    clue.culprits.push_back(accuse(*rank, is_frozen ? Fault::frozen : Fault::never_arrived, text));
  }
  return clue;
}

std::string Lineup::host_at(const std::string& address) const {
  for (const HostView& host : scene.hosts) {
    if (std::ranges::count(host.addresses, address) > 0) return host.name;
  }
  return address;
}

Culprit accuse(const RankView& rank, Fault kind, const std::string& predicate) {
  return {rank.host, rank.rank, kind, name_of_rank(rank) + " " + predicate};
}

std::string name_of_rank(const RankView& rank) {
  const std::string who =
      rank.rank ? fmt::format("rank {}", *rank.rank) : fmt::format("process {}", rank.main.pid);
  if (rank.host) return who + " on " + *rank.host;
  return rank.rank || rank.source.empty() ? who : who + " of " + rank.source;
}

std::string whereabouts_of(const ProcessView& process) {
  static const std::vector<std::string> words = {
      "", "stopped", "asleep", "spinning", "blocked on ", "waiting for a lock", "waiting", ""};
  std::string text = words.at(static_cast<std::size_t>(process.posture));
  if (process.posture == Posture::on_file) text += process.file.empty() ? "a file" : process.file;
  if (waits_locally(process.stack) && is_loading_data(process.stack) &&
      process.posture != Posture::stopped) {
    text = "waiting for its data loader";
  } else if (process.posture == Posture::polling && process.stack.empty()) {
    text += " for a pipe, a socket or a child";
  }
  if (process.stack.empty()) return text;
  return text + (text.empty() ? "in " : " in ") + site_of(process.stack);
}

bool has_open_call(const RankView& rank, const GroupPlace* except) {
  return std::ranges::any_of(rank.groups, [&](const GroupPlace& place) {
    return &place != except && (place.open || place.awaits_peer);
  });
}

bool all_want_storage(const Ranks& ranks) {
  return std::ranges::all_of(ranks, [](const RankView* rank) {
    return rank->main.posture == Posture::on_file || is_loading_data(rank->main.stack);
  });
}

std::string name_of_call(const std::string& operation, std::int64_t number) {
  return fmt::format("{} {}", operation, fmt::group_digits(number));
}

const Call* call_numbered(const GroupPlace& place, std::int64_t number) {
  const auto call = std::ranges::find(place.calls, number, &Call::number);
  return call == place.calls.end() ? nullptr : &*call;
}

std::string ranks_wait(std::size_t count) {
  return count == 1 ? "1 rank waits" : fmt::format("{} ranks wait", fmt::group_digits(count));
}

std::string ranges_of(std::vector<int> numbers) {
  std::ranges::sort(numbers);
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] <= numbers[last] + 1) ++last;
    ranges.push_back(numbers[first] == numbers[last]
                         ? std::to_string(numbers[first])
                         : fmt::format("{}-{}", numbers[first], numbers[last]));
  }
  constexpr std::size_t most_ranges = 8;
  if (ranges.size() > most_ranges) {
    ranges.resize(most_ranges);
    ranges.emplace_back("...");
  }
  return join(ranges, ", ");
}

}  // namespace shakedown::diagnose

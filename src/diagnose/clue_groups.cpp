#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.h"
#include "diagnose/clues.h"

// Follows who waits for whom through the process groups, to the ranks that wait for nobody.
namespace shakedown::diagnose {
namespace {

struct Seat {
  const RankView* rank = nullptr;
  const GroupPlace* place = nullptr;
};
using Seats = std::vector<Seat>;

// The oldest collective of a group that some rank has not got through.
struct Holdup {
  std::int64_t number = 0;
  Seats arrived;
  Seats absent;
  // False where it may as well have finished.
  bool is_certain = true;

  std::string name() const {
    for (const Seat& seat : arrived) {
      if (const Call* call = call_numbered(*seat.place, number))
        return name_of_call(call->operation, number);
    }
    return name_of_call("collective", number);
  }
};

std::optional<Holdup> holdup_among(const Seats& seats) {
  std::optional<std::int64_t> open;
  std::map<std::int64_t, std::size_t> entered;
  for (const Seat& seat : seats) {
    if (seat.place->open) open = std::min(*seat.place->open, open.value_or(*seat.place->open));
    ++entered[seat.place->entered];
  }
  Holdup holdup;
  if (open) {
    // Gloo marks a collective as over only after its caller has gone on to the next.
    const bool is_only_unmarked =
        seats.front().place->may_have_failed && entered.begin()->first > *open &&
        std::ranges::any_of(seats, [&](const Seat& seat) { return seat.place->open > open; });
    holdup.number = *open + (is_only_unmarked ? 1 : 0);
  } else if (!seats.front().place->may_have_failed || entered.size() > 2 ||
             2 * entered.rbegin()->second < seats.size()) {
    return std::nullopt;
  } else {
    // Dumps that were saved after the wait had ended with an error.
    holdup.is_certain = entered.size() == 2;
    holdup.number = entered.begin()->first + (holdup.is_certain ? 1 : 0);
  }
  for (const Seat& seat : seats) {
    (seat.place->entered >= holdup.number ? holdup.arrived : holdup.absent).push_back(seat);
  }
  return holdup;
}

Clue differing_calls(const Holdup& holdup) {
  std::map<std::string, Seats> by_call;
  std::size_t known = 0;
  for (const Seat& seat : holdup.arrived) {
    const Call* call = call_numbered(*seat.place, holdup.number);
    if (call == nullptr) continue;
    by_call[call->operation + (call->shape.empty() ? "" : " of " + call->shape)].push_back(seat);
    ++known;
  }
  if (by_call.size() < 2) return {};
  const auto usual =
      std::ranges::max_element(by_call, {}, [](const auto& each) { return each.second.size(); });
  if (2 * usual->second.size() <= known) {
    std::vector<std::string> calls;
    calls.reserve(by_call.size());
    for (const auto& [call, seats] : by_call) {
      calls.push_back(name_of_rank(*seats.front().rank) + " called " + call);
    }
    return {.remark = fmt::format("the ranks disagree on {}, with no majority: {}",
                                  name_of_call("collective", holdup.number), list_briefly(calls))};
  }
  const Holdup of_most{holdup.number, usual->second};
  Clue clue{.waiting = ranks_wait(usual->second.size()) + " in " + of_most.name()};
  for (const auto& [call, seats] : by_call) {
    if (call == usual->first) continue;
    for (const Seat& seat : seats) {
      const std::string& site = call_numbered(*seat.place, holdup.number)->site;
      clue.culprits.push_back(
          accuse(*seat.rank, Fault::mismatch,
                 fmt::format("called {}{} where the others called {}", call,
                             site.empty() ? "" : " in " + site + ",", usual->first)));
    }
  }
  return clue;
}

// All have called it, and it runs on every GPU but one.
Clue kernel_that_never_began(const Holdup& holdup) {
  Seats idle;
  for (const Seat& seat : holdup.arrived) {
    const Call* call = call_numbered(*seat.place, holdup.number);
    if (call == nullptr || !call->has_started) return {};
    if (!*call->has_started) idle.push_back(seat);
  }
  if (!holdup.absent.empty() || idle.size() != 1 || holdup.arrived.size() < 2 ||
      has_open_call(*idle[0].rank, idle[0].place)) {
    return {};
  }
  return {{accuse(*idle[0].rank, Fault::gpu,
                  fmt::format("called {}, but its GPU never began it", holdup.name()))}};
}

// One rank waits alone in one group, for ranks that wait for it in another.
Clue crossed_groups(const std::vector<Holdup>& holdups) {
  std::map<const RankView*, const Holdup*> alone_in;
  for (const Holdup& holdup : holdups) {
    if (holdup.arrived.size() == 1 && !holdup.absent.empty())
      alone_in[holdup.arrived[0].rank] = &holdup;
  }
  for (const Holdup& most : holdups) {
    if (most.absent.size() != 1 || most.arrived.size() < 2) continue;
    const auto own = alone_in.find(most.absent[0].rank);
    if (own == alone_in.end() ||
        std::ranges::count(most.arrived, own->second->absent[0].rank, &Seat::rank) == 0) {
      continue;
    }
    return {{accuse(*own->first, Fault::mismatch,
                    fmt::format("waits alone in {} of another group", own->second->name()))}};
  }
  return {};
}

Clue never_arrived(const Lineup& lineup, const std::vector<Holdup>& holdups) {
  std::set<const RankView*> victims;
  for (const Holdup& holdup : holdups) {
    for (const Seat& seat : holdup.arrived) {
      if (holdup.is_certain && seat.place->may_have_failed && !holdup.absent.empty() &&
          seat.rank->main.posture == Posture::unknown) {
        victims.insert(seat.rank);
      }
    }
  }
  const auto is_victim = [&](const RankView& rank) {
    // A rank that spins in Python looks like one that spins in NCCL, but the recorder knows.
    const bool only_spins = rank.main.posture == Posture::spinning && !has_open_call(rank);
    return victims.contains(&rank) || (lineup.waits(rank) && !only_spins);
  };
  std::set<const RankView*> roots;
  const Holdup* missed = nullptr;
  for (const Holdup& holdup : holdups) {
    for (const Seat& seat : holdup.absent) {
      if (is_victim(*seat.rank)) continue;
      roots.insert(seat.rank);
      if (missed == nullptr || holdup.arrived.size() > missed->arrived.size()) missed = &holdup;
    }
  }
  std::set<int> awaited;
  for (const RankView& rank : lineup.scene.ranks) {
    for (const GroupPlace& place : rank.groups) {
      if (place.peer) awaited.insert(*place.peer);
    }
  }
  for (const RankView& rank : lineup.scene.ranks) {
    if (rank.rank && awaited.contains(*rank.rank) && !is_victim(rank)) roots.insert(&rank);
  }
  if (roots.empty()) return {};
  Clue clue = lineup.absent({roots.begin(), roots.end()},
                            missed != nullptr ? missed->name() : "its send or receive");
  if (missed != nullptr && !victims.empty()) {
    clue.waiting = ranks_wait(missed->arrived.size()) + " in " + missed->name();
  }
  return clue;
}

}  // namespace

Clue clue_in_groups(const Lineup& lineup) {
  std::map<std::string_view, Seats> groups;
  for (const RankView& rank : lineup.scene.ranks) {
    for (const GroupPlace& place : rank.groups) groups[place.group].push_back({&rank, &place});
  }
  std::vector<Holdup> holdups;
  for (const auto& [name, seats] : groups) {
    if (std::optional<Holdup> holdup = holdup_among(seats)) holdups.push_back(std::move(*holdup));
  }
  for (const Holdup& holdup : holdups) {
    if (Clue clue = differing_calls(holdup)) return clue;
  }
  if (Clue clue = never_arrived(lineup, holdups)) return clue;
  for (const Holdup& holdup : holdups) {
    if (Clue clue = kernel_that_never_began(holdup)) return clue;
  }
  return crossed_groups(holdups);
}

}  // namespace shakedown::diagnose

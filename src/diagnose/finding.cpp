#include "diagnose/finding.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

#include "core/text.h"
#include "diagnose/clues.h"
#include "diagnose/readers.h"

namespace shakedown::diagnose {
namespace {

constexpr std::size_t most_places = 12;
constexpr std::size_t most_hosts_of_a_place = 4;

Ranks those_that(Ranks ranks, const std::function<bool(const RankView&)>& test) {
  std::erase_if(ranks, [&](const RankView* rank) { return !test(*rank); });
  return ranks;
}

Clue clue_in_stopped(const Lineup& lineup) {
  const Ranks stopped = those_that(
      lineup.all, [](const RankView& rank) { return rank.main.posture == Posture::stopped; });
  if (stopped.size() > 1 && stopped == lineup.all) return {.remark = "the job has been suspended"};
  return lineup.absent(stopped);
}

// No wait for another rank looks like this.
bool is_plainly_stuck(const RankView& rank) {
  using enum Posture;
  const Posture posture = rank.main.posture;
  return posture == asleep || posture == on_file || posture == spinning || rank.helper ||
         is_loading_data(rank.main.stack);
}

bool are_on_one_host(const Ranks& ranks) {
  return ranks.size() == 1 || std::ranges::all_of(ranks, [&](const RankView* rank) {
           return rank->host && rank->host == ranks[0]->host;
         });
}

// A rank with a role of its own, such as evaluation, had fallen silent long before the job did.
bool was_idle_before(const Lineup& lineup, const RankView& rank) {
  const double lately_s = lineup.scene.still_s.value_or(0) + 5;
  return !rank.uses_gpu && !rank.links.empty() &&
         std::ranges::min(rank.links, {}, &Link::quiet_s).quiet_s > lately_s;
}

Clue clue_in_postures(const Lineup& lineup) {
  const Ranks away =
      those_that(lineup.all, [&](const RankView& rank) { return !lineup.waits(rank); });
  Ranks stuck = those_that(away, is_plainly_stuck);
  const std::size_t all = lineup.scene.ranks.size();
  // A wait in code that we do not know shows only in that most ranks are there.
  if (away.empty() || (away.size() == all && (stuck.empty() || 2 * stuck.size() >= all))) return {};
  const bool is_plain = !stuck.empty();
  if (!is_plain) stuck = away;
  // What a recorder shows has been weighed already.
  std::erase_if(stuck, [](const RankView* rank) {
    return rank->main.posture == Posture::unknown && rank->main.stack.empty();
  });
  if (stuck.empty()) return {};
  Ranks active = stuck;
  std::erase_if(active, [&](const RankView* rank) { return was_idle_before(lineup, *rank); });
  if (!active.empty()) stuck = active;
  if (lineup.share_a_cause(stuck)) return is_plain ? lineup.absent(stuck) : Clue{};
  if (are_on_one_host(stuck)) {
    // With ranks unseen, one that may be waiting may be waiting for them.
    return is_plain || lineup.unseen.empty() ? lineup.absent(stuck) : Clue{};
  }
  std::vector<std::string> names;
  names.reserve(stuck.size());
  for (const RankView* rank : stuck) names.push_back(name_of_rank(*rank));
  return {.remark = fmt::format("{} do not wait, and nothing shows which of them is needed",
                                list_briefly(names))};
}

// All wait, and one in another place. In a pipeline, or behind a GPU's queue, that means nothing.
Clue clue_in_waiting_stacks(const Lineup& lineup) {
  std::map<std::string, Ranks> by_site;
  for (const RankView& rank : lineup.scene.ranks) {
    const Stack& stack = rank.main.stack;
    if (stack.empty() || rank.uses_gpu || !lineup.waits(rank) || is_in_send_or_receive(stack))
      return {};
    const std::string call = collective_in(stack);
    by_site[(call.empty() ? "a collective" : call) + " at " + site_of(stack)].push_back(&rank);
  }
  if (by_site.size() != 2) return {};
  auto odd = by_site.begin();
  auto usual = std::next(odd);
  if (odd->second.size() > usual->second.size()) std::swap(odd, usual);
  if (odd->second.size() != 1 || usual->second.size() < 2) return {};
  return {.culprits = {accuse(*odd->second[0], Fault::mismatch, "waits alone in " + odd->first)},
          .waiting = ranks_wait(usual->second.size()) + " in " + usual->first};
}

std::string waiting_place_of(const RankView& rank) {
  for (const GroupPlace& place : rank.groups) {
    if (!place.open) continue;
    const Call* call = call_numbered(place, *place.open);
    return name_of_call(call != nullptr ? call->operation : "collective", *place.open);
  }
  if (std::ranges::count(rank.groups, true, &GroupPlace::awaits_peer) > 0)
    return "a send or receive";
  const std::string call = collective_in(rank.main.stack);
  return call.empty() ? "a collective" : call;
}

std::string place_of(const Lineup& lineup, const RankView& rank) {
  if (lineup.waits(rank)) {
    const Stack& stack = rank.main.stack;
    return "waiting in " + waiting_place_of(rank) + (stack.empty() ? "" : " at " + site_of(stack));
  }
  const std::string place = whereabouts_of(rank.main);
  return place.empty() ? "in no collective" : place;
}

std::vector<Crowd> crowds_in(const Lineup& lineup) {
  std::map<std::string, Ranks> by_place;
  for (const RankView* rank : lineup.all) by_place[place_of(lineup, *rank)].push_back(rank);
  std::vector<Crowd> crowds;
  for (const auto& [place, ranks] : by_place) {
    std::vector<std::string> hosts;
    std::vector<int> numbers;
    for (const RankView* rank : ranks) {
      if (rank->rank) numbers.push_back(*rank->rank);
      if (rank->host && hosts.size() <= most_hosts_of_a_place &&
          std::ranges::count(hosts, *rank->host) == 0) {
        hosts.push_back(*rank->host);
      }
    }
    if (hosts.size() > most_hosts_of_a_place) hosts.back() = "...";
    crowds.push_back({ranks.size(), ranges_of(std::move(numbers)), hosts, place});
  }
  std::ranges::stable_sort(crowds, std::greater{}, &Crowd::count);
  crowds.resize(std::min(crowds.size(), most_places));
  return crowds;
}

// Empty if none does.
std::string who_waits(const Lineup& lineup) {
  const Ranks all =
      those_that(lineup.all, [&](const RankView& rank) { return lineup.waits(rank); });
  if (all.empty()) return "";
  std::map<std::string, std::size_t> counts;
  for (const RankView* rank : all) ++counts[waiting_place_of(*rank)];
  const auto& [place, count] =
      *std::ranges::max_element(counts, {}, [](const auto& each) { return each.second; });
  return ranks_wait(count) + " in " + place +
         (all.size() > count ? fmt::format(", and {} elsewhere", all.size() - count) : "");
}

// Where no clue speaks, and no rank waits.
std::string remark_on(const Lineup& lineup, const Crowd& most) {
  const auto is_there = [&](const RankView* rank) { return place_of(lineup, *rank) == most.place; };
  std::string where =
      name_of_rank(**std::ranges::find_if(lineup.all, is_there)) + " is " + most.place;
  if (lineup.all.size() == 1) return where;
  if (most.count == lineup.all.size())
    where = fmt::format("all {} ranks are {}", most.count, most.place);
  return where + ", and no rank waits for another" +
         (all_want_storage(lineup.all) ? "; all wait for data or storage" : "");
}

}  // namespace

Finding find_odd_one(const Scene& scene) {
  const Lineup lineup{scene};
  Clue clue;
  // Faults that are seen come before those that are inferred.
  for (const auto source :
       {clue_in_stopped, clue_in_links, clue_in_ras_errors, clue_in_groups, clue_in_ras_counts,
        clue_in_postures, clue_in_silence, clue_in_waiting_stacks}) {
    if (!clue) clue = source(lineup);
  }
  Finding finding{.culprits = clue.culprits, .places = crowds_in(lineup)};
  const std::string waiting = who_waits(lineup);
  std::vector<std::string> parts;
  if (!(clue.waiting + waiting).empty())
    parts.push_back(clue.waiting.empty() ? waiting : clue.waiting);
  if (clue) {
    parts.push_back(clue.culprits.empty() ? clue.remark : clue.culprits[0].evidence);
  } else if (scene.ranks.empty() || !waiting.empty()) {
    parts.emplace_back("no rank stands out");
  } else {
    parts.push_back(remark_on(lineup, finding.places.front()));
  }
  if (clue.culprits.size() > 1)
    parts.push_back(fmt::format("{} are named in all", clue.culprits.size()));
  finding.summary = join(parts, "; ");
  const bool rests_on_one_report =
      scene.ranks.empty() && scene.ras && !scene.ras->is_confirmed && !clue_in_ras_errors(lineup);
  const bool counts_stand = scene.ras && scene.ras->is_confirmed;
  finding.shows_a_hang = !waiting.empty() || counts_stand || (clue && !rests_on_one_report);
  if (!lineup.unseen.empty()) {
    finding.unchecked.push_back(fmt::format("Of the job's {} ranks, nothing was seen of rank {}.",
                                            scene.world, ranges_of(lineup.unseen)));
  }
  return finding;
}

}  // namespace shakedown::diagnose

#include "diagnose/motion.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/text.h"
#include "diagnose/clues.h"
#include "diagnose/ras.h"
#include "diagnose/stacks.h"

namespace shakedown::diagnose {
namespace {

// Long enough to see a rank write or print, however long its peers have waited.
constexpr double shortest_watch_s = 3;
// RAS keeps its connections alive with less.
constexpr double nccl_chatter_bytes_per_s = 4096;

struct Change {
  const RankView* before = nullptr;
  const RankView* now = nullptr;

  bool has_run() const { return now->turns != before->turns; }
  bool stack_moved() const {
    return !before->main.stack.empty() && !now->main.stack.empty() &&
           before->main.stack != now->main.stack;
  }
};

std::vector<Change> changes_between(const Scene& before, const Scene& now) {
  std::map<std::pair<std::optional<std::string>, int>, const RankView*> earlier;
  for (const RankView& rank : before.ranks) earlier[{rank.host, rank.main.pid}] = &rank;
  std::vector<Change> changes;
  for (const RankView& rank : now.ranks) {
    const auto same = earlier.find({rank.host, rank.main.pid});
    if (same != earlier.end()) changes.push_back({same->second, &rank});
  }
  return changes;
}

bool has_exchanged_data(const Change& change, double elapsed_s) {
  const double chatter = change.now->uses_gpu ? nccl_chatter_bytes_per_s * elapsed_s : 0;
  return change.has_run() && std::ranges::any_of(change.now->links, [&](const Link& link) {
           const auto was = std::ranges::find(change.before->links, link.address, &Link::address);
           return was != change.before->links.end() && link.received_bytes > was->received_bytes &&
                  static_cast<double>(link.received_bytes - was->received_bytes) > chatter;
         });
}

// Words that follow "its ranks", if they show progress.
std::optional<std::string> progress_in(const std::vector<Change>& changes, double elapsed_s) {
  const auto count = [&](const auto& test) {
    return static_cast<std::size_t>(std::ranges::count_if(changes, test));
  };
  // What one rank does alone is no progress of the job's.
  const std::size_t enough = std::clamp<std::size_t>(changes.size(), 1, 2);
  if (count([](const Change& c) { return c.before->steps && c.now->steps > c.before->steps; }) >=
      enough) {
    return "take steps";
  }
  if (count([&](const Change& c) { return has_exchanged_data(c, elapsed_s); }) >= enough) {
    return "exchange data";
  }
  const std::size_t moving =
      count([](const Change& c) { return c.now->uses_gpu && c.stack_moved(); });
  if (2 * moving > changes.size()) return "move on through their code";
  return std::nullopt;
}

// How long no data has passed between the ranks, where their connections show it.
std::optional<double> quiet_time_of(const Scene& scene) {
  std::optional<double> quiet_s;
  for (const RankView& rank : scene.ranks) {
    if (rank.uses_gpu) return std::nullopt;
    for (const Link& link : rank.links)
      quiet_s = std::min(link.quiet_s, quiet_s.value_or(link.quiet_s));
  }
  return quiet_s;
}

// A rank that waits may have a thread that logs, which is no life of the job's.
// Where there are culprits, the work of others does not help.
const RankView* rank_at_work(const Scene& scene, const std::vector<Change>& changes,
                             const std::vector<Culprit>& culprits) {
  const Lineup lineup{scene};
  for (const Change& change : changes) {
    const RankView& rank = *change.now;
    const auto is_this_rank = [&](const Culprit& culprit) {
      return culprit.host == rank.host && culprit.rank == rank.rank;
    };
    if (!culprits.empty() && std::ranges::none_of(culprits, is_this_rank)) continue;
    const bool computes = change.stack_moved() && is_in_a_model(rank.main.stack);
    const bool is_held = lineup.waits(rank) && !change.has_run();
    if (computes || (rank.is_at_work && !is_held && rank.main.posture != Posture::stopped))
      return &rank;
  }
  return nullptr;
}

// Whether we would have seen it move. Ranks that only keep their processors busy may be computing.
bool stillness_shows(const Scene& scene, const std::vector<Change>& changes) {
  const auto spins = [](const RankView& rank) { return rank.main.posture == Posture::spinning; };
  if (std::ranges::any_of(scene.ranks, &RankView::uses_gpu)) {
    return std::ranges::any_of(scene.ranks,
                               [](const RankView& rank) { return !rank.main.stack.empty(); });
  }
  return quiet_time_of(scene) && !(std::ranges::any_of(scene.ranks, spins) &&
                                   std::ranges::all_of(changes, &Change::has_run));
}

Diagnosis without_culprits(JobState state, Finding finding, std::string summary) {
  finding.culprits.clear();
  finding.summary = std::move(summary);
  if (state == JobState::running) finding.places.clear();
  return {state, std::move(finding)};
}

}  // namespace

std::optional<Diagnosis> Motion::take(Scene scene, double at_s) {
  const std::optional<Scene> before = std::exchange(last_, std::move(scene));
  const double elapsed_s = at_s - std::exchange(last_at_s_, at_s);
  if (!before) return std::nullopt;
  Scene& now = *last_;
  const std::vector<Change> changes = changes_between(*before, now);
  has_run_ = has_run_ || std::ranges::any_of(changes, &Change::has_run);
  const std::optional<bool> counts_advance =
      before->ras && now.ras ? has_advanced(*before->ras, *now.ras) : std::nullopt;
  if (now.ras) now.ras->is_confirmed = counts_advance == false;
  const double still_s = std::max(at_s, quiet_time_of(now).value_or(0));
  now.still_s = still_s;
  const Finding finding = find_odd_one(now);
  const std::optional<std::string> progress =
      counts_advance == true ? "launch collectives" : progress_in(changes, elapsed_s);
  if (progress) {
    return without_culprits(JobState::running, finding,
                            fmt::format("its ranks {} ({} seen)", *progress, now.ranks.size()));
  }
  if (const RankView* busy = rank_at_work(now, changes, finding.culprits)) {
    return without_culprits(
        JobState::running, finding,
        name_of_rank(*busy) + " writes, reads or computes, though no step was seen");
  }
  // Where no rank waits for another, all may be in one long step.
  const double needed_s = finding.shows_a_hang ? patience_s_ : 1.5 * patience_s_;
  if (still_s < needed_s || at_s < std::min(shortest_watch_s, patience_s_)) return std::nullopt;
  const bool is_proven = std::ranges::any_of(finding.culprits, [](const Culprit& culprit) {
    return culprit.kind != Fault::never_arrived;
  });
  if (!changes.empty() &&
      (is_proven || !has_run_ || counts_advance == false || stillness_shows(now, changes))) {
    return Diagnosis{JobState::hung, finding};
  }
  return without_culprits(
      JobState::unknown, finding,
      fmt::format(
          "for {} its ranks have used their processors, and shown neither progress nor a wait",
          format_duration(Seconds{std::round(still_s)})));
}

}  // namespace shakedown::diagnose

#include "stage/yardstick.h"

#include <algorithm>
#include <cmath>
#include <functional>

// Whatever else a machine is doing only ever slows a measurement. So a subject is cleared by its
// best measurements, and accused only if all of them are low, and too many to be chance.
namespace shakedown::stage {
namespace {

constexpr std::size_t fewest_to_accuse = 3;
// Of accusing any subject of a sound fleet, at one look.
constexpr double accepted_chance = 2e-4;
// Below this number, the subjects do not tell how much sound ones differ.
constexpr std::size_t fewest_for_spread = 16;

struct Subject {
  // The best first.
  std::vector<double> samples;

  double best() const { return samples.front(); }
  double second() const { return samples[std::min<std::size_t>(1, samples.size() - 1)]; }
  // What it shows its peers. The best of many may be a stroke of luck.
  double peak() const { return samples.size() >= 10 ? second() : best(); }
  double middle() const { return samples[samples.size() / 2]; }
};

// Of `sorted`, without one occurrence of `own`.
double median_of_others(const std::vector<double>& sorted, double own) {
  const auto left_out =
      static_cast<std::size_t>(std::ranges::lower_bound(sorted, own) - sorted.begin());
  const auto at = [&](std::size_t place) { return sorted[place < left_out ? place : place + 1]; };
  const std::size_t others = sorted.size() - 1;
  return (at((others - 1) / 2) + at(others / 2)) / 2;
}

// How far below the median the slowest of so many sound subjects may lie, going by their spread.
double margin_of(const std::vector<double>& bests, double tolerance) {
  if (bests.size() < fewest_for_spread) return tolerance;
  const double median = bests[bests.size() / 2];
  // From the upper half, which slow subjects do not widen.
  const double deviation = (bests[bests.size() * 3 / 4] / median - 1) / 0.6745;
  const double reach = std::sqrt(2 * std::log(static_cast<double>(bests.size()))) + 0.8;
  return std::clamp(reach * deviation, tolerance, 2 * tolerance);
}

// That `own` measurements of a sound subject all fall below all but `lower` of its peers' `all`.
double chance_of_ranks(std::size_t own, std::size_t lower, std::size_t all) {
  double chance = 1;
  for (std::size_t i = 1; i <= own; ++i) {
    chance *= static_cast<double>(lower + i) / static_cast<double>(all + i);
  }
  return chance;
}

// Its measurements agree far more closely than they miss the mark, as a hard limit's do.
bool is_steadily_below(const Subject& subject, double mark) {
  // Three may agree by chance.
  const double times = subject.samples.size() > fewest_to_accuse ? 15 : 100;
  return mark - subject.best() > times * (subject.best() - subject.samples.back());
}

class Peers {
 public:
  Peers(const std::vector<Subject>& subjects, double tolerance) : tolerance_(tolerance) {
    for (const Subject& subject : subjects) {
      if (!subject.samples.empty()) bests_.push_back(subject.peak());
    }
    std::ranges::sort(bests_);
    if (bests_.size() < 2) return;
    margin_ = margin_of(bests_, tolerance);
    for (const Subject& subject : subjects) {
      if (subject.samples.empty() || falls_short(subject)) continue;
      of_the_rest_.insert(of_the_rest_.end(), subject.samples.begin(), subject.samples.end());
    }
    std::ranges::sort(of_the_rest_);
  }

  Judged judge(const Subject& subject) const {
    if (bests_.size() < 2) return {Standing::sound, Yardstick::peers, 0, subject.best()};
    const double mark = mark_for(subject);
    return {standing_of(subject, mark), Yardstick::peers, mark, subject.best()};
  }

 private:
  double mark_for(const Subject& subject) const { return median_of_others(bests_, subject.peak()); }

  bool falls_short(const Subject& subject) const {
    return subject.second() < (1 - margin_) * mark_for(subject) &&
           subject.best() < (1 - tolerance_ / 2) * mark_for(subject);
  }

  Standing standing_of(const Subject& subject, double mark) const {
    const std::size_t count = subject.samples.size();
    // Among a few, one that has yet to show its real speed would let a slow one pass.
    const bool is_unsettled = bests_.size() < fewest_for_spread && count < 2 * fewest_to_accuse &&
                              subject.samples.back() < (1 - 2 * tolerance_) * subject.best();
    if (is_unsettled) return Standing::in_doubt;
    if (subject.best() >= (1 - tolerance_ / 2) * mark) return Standing::sound;
    if (count < fewest_to_accuse) return Standing::in_doubt;
    if (!falls_short(subject)) return Standing::sound;
    const auto lower = static_cast<std::size_t>(
        std::ranges::upper_bound(of_the_rest_, subject.best()) - of_the_rest_.begin());
    const double chance = chance_of_ranks(count, lower, of_the_rest_.size());
    const bool is_plain = lower == 0 && subject.best() < (1 - 2 * tolerance_) * mark &&
                          is_steadily_below(subject, mark);
    const bool is_beyond_chance = chance * static_cast<double>(bests_.size()) < accepted_chance;
    return is_plain || is_beyond_chance ? Standing::slow : Standing::in_doubt;
  }

  double tolerance_;
  double margin_ = 0;
  // Both ascend. The second holds every measurement of the subjects that keep up.
  std::vector<double> bests_;
  std::vector<double> of_the_rest_;
};

Standing against_least(const Subject& subject, double least) {
  if (subject.best() >= least) return Standing::sound;
  const std::size_t count = subject.samples.size();
  if (count < fewest_to_accuse) return Standing::in_doubt;
  // The more measurements have missed it, the less likely it is that the next would not.
  const double scatter = subject.best() - subject.middle();
  const bool is_out_of_reach = count >= 2 * fewest_to_accuse && least - subject.best() > scatter;
  return is_steadily_below(subject, least) || is_out_of_reach ? Standing::slow : Standing::in_doubt;
}

}  // namespace

std::vector<Judged> judge_speeds(const std::vector<std::vector<double>>& samples, const Bar& bar) {
  std::vector<Subject> subjects;
  for (std::vector<double> own : samples) {
    std::erase_if(own, [](double value) { return !std::isfinite(value); });
    std::ranges::sort(own, std::greater<>{});
    subjects.push_back({std::move(own)});
  }
  const Peers peers{subjects, bar.tolerance};
  std::vector<Judged> all;
  for (const Subject& subject : subjects) {
    Judged& judged = all.emplace_back();
    if (subject.samples.empty()) continue;
    judged = peers.judge(subject);
    for (const auto& [yardstick, least] :
         {std::pair{Yardstick::promise, bar.promised}, std::pair{Yardstick::type, bar.of_type}}) {
      if (!least) continue;
      const Standing standing = against_least(subject, *least);
      // A doubt about its peers is settled first, since it tells whether this one stands out.
      if (judged.standing == Standing::sound && standing != Standing::sound) {
        judged = {standing, yardstick, *least, subject.best()};
      }
    }
  }
  return all;
}

bool any_in_doubt(const std::vector<Judged>& judged) {
  return std::ranges::count(judged, Standing::in_doubt, &Judged::standing) > 0;
}

}  // namespace shakedown::stage

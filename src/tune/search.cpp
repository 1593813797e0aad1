#include "tune/search.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include "core/interval.h"

namespace shakedown::tune {
namespace {

// Up to here every combination is tried, which also finds values that help only together. To
// leave a knob alone counts as one of its values.
constexpr std::size_t most_combinations = 64;
constexpr std::array<std::size_t, 2> race_fields = {4, 2};
constexpr std::size_t most_trim_trials = 5;
// However noisy the trials, a setting that seems to earn this much is kept.
constexpr double most_trimmed_loss = 0.035;
// The pairs after which the check is looked at. The three risks add up to under 4%.
constexpr std::array<std::size_t, 3> check_looks = {3, 6, 10};
constexpr double check_confidence = 0.987;
constexpr std::size_t baseline_rounds = 2;
constexpr std::size_t baseline_reserve = 1 + 2 * baseline_rounds;
constexpr double score_of_failure = -1000;
// It counts as one repeated trial, and stands in until there are any.
constexpr double assumed_trial_noise = 0.02;

// The trials of one kind on one side. Rates are kept as logarithms, so a difference is a share.
class Scores {
 public:
  void add(const Choice& choice, const std::optional<double>& rate) {
    if (rate) {
      logs_[choice].push_back(std::log(*rate));
    } else if (!choice.empty()) {
      failed_.insert(choice);
    }
  }

  std::size_t count(const Choice& choice) const {
    return logs_.contains(choice) ? logs_.at(choice).size() : 0;
  }

  // Very low for a choice without a sound trial, so that any sound one beats it.
  double mean(const Choice& choice) const {
    if (count(choice) == 0) return score_of_failure;
    const std::vector<double>& logs = logs_.at(choice);
    return std::accumulate(logs.begin(), logs.end(), 0.0) / static_cast<double>(logs.size());
  }

  double gain(const Choice& choice) const { return mean(choice) - mean({}); }

  // It, or a part of it, has failed.
  bool is_out(const Choice& choice) const {
    return std::ranges::any_of(failed_, [&](const Choice& part) {
      return std::includes(choice.begin(), choice.end(), part.begin(), part.end());
    });
  }

  // The standard error of the difference between two choices that have trials.
  double error_between(const Choice& one, const Choice& other) const {
    double squares = assumed_trial_noise * assumed_trial_noise;
    double freedom = 1;
    for (const auto& [choice, logs] : logs_) {
      const double centre = mean(choice);
      for (const double each : logs) squares += std::pow(each - centre, 2);
      freedom += static_cast<double>(logs.size() - 1);
    }
    return std::sqrt(squares / freedom *
                     (1 / static_cast<double>(count(one)) + 1 / static_cast<double>(count(other))));
  }

  // The best first.
  std::vector<Choice> ranked(std::vector<Choice> choices) const {
    std::ranges::stable_sort(choices, std::greater{},
                             [&](const Choice& each) { return mean(each); });
    return choices;
  }

  // The best few, of those that gain at least half as much as the very best.
  std::vector<Choice> contenders(std::size_t most) const {
    std::vector<Choice> choices;
    for (const auto& [choice, logs] : logs_) {
      if (!choice.empty() && !is_out(choice) && gain(choice) > least_gain)
        choices.push_back(choice);
    }
    // Among equals, the fewest settings.
    std::ranges::stable_sort(choices, {}, &Choice::size);
    choices = ranked(choices);
    if (choices.empty()) return choices;
    const double best = gain(choices.front());
    std::erase_if(choices, [&](const Choice& choice) { return gain(choice) < best / 2; });
    choices.resize(std::min(choices.size(), most));
    return choices;
  }

 private:
  std::map<Choice, std::vector<double>> logs_;
  std::set<Choice> failed_;
};

// The first value of each knob, then the second of each, so that a short budget meets every knob.
std::vector<Choice> single_choices(const std::vector<KnobShape>& knobs) {
  std::vector<Choice> choices;
  for (std::size_t knob = 0; knob < knobs.size(); ++knob) {
    for (std::size_t value = 0; value < knobs[knob].values; ++value) {
      choices.push_back({{knob, value}});
    }
  }
  std::ranges::stable_sort(choices, {}, [](const Choice& one) { return one.begin()->second; });
  return choices;
}

// Of two knobs or more. Nothing where they are too many.
std::optional<std::vector<Choice>> all_combinations(const std::vector<KnobShape>& knobs) {
  std::vector<Choice> choices(1);
  for (std::size_t knob = 0; knob < knobs.size(); ++knob) {
    for (const Choice& before : std::vector(choices)) {
      for (std::size_t value = 0; value < knobs[knob].values; ++value) {
        choices.emplace_back(before)[knob] = value;
      }
    }
    if (choices.size() > most_combinations) return std::nullopt;
  }
  std::erase_if(choices, [](const Choice& choice) { return choice.size() < 2; });
  return choices;
}

// The two best knobs at their best values, then the three best, and so on.
std::vector<Choice> greedy_combinations(const std::vector<Choice>& singles, const Scores& scores) {
  std::vector<Choice> choices;
  Choice together;
  for (const Choice& single : scores.ranked(singles)) {
    if (scores.count(single) == 0 || scores.gain(single) <= 0) break;
    if (together.insert(*single.begin()).second && together.size() > 1) choices.push_back(together);
  }
  return choices;
}

class Search {
 public:
  Search(const SearchTerms& terms, const std::function<TrialReading(const TrialRequest&)>& measure)
      : terms_(terms), measure_(measure), random_(terms.seed), screen_cost_(terms.first.took) {
    job_.add({}, terms.first.rate);
    spent_ = terms.first.took + baseline_cost();
    reserved_ = terms.first.took * 2 * check_looks[0];
    if (std::ranges::any_of(terms.knobs, &KnobShape::fits_baseline)) {
      reserved_ += baseline_cost() * baseline_reserve;
    }
  }

  SearchResult run() {
    screen();
    race();
    for (bool is_first = true; is_first || can_afford(terms_.first.took * 2 * check_looks[0]);
         is_first = false) {
      const std::vector<Choice> leaders = job_.contenders(1);
      if (leaders.empty() || check(trimmed(leaders.front()))) break;
    }
    if (result_.ending == Ending::faster || result_.ending == Ending::ends_failures) {
      result_.baseline = best_for_baseline();
    }
    return result_;
  }

 private:
  Seconds baseline_cost() const { return terms_.first_of_baseline.value_or(TrialReading{}).took; }

  // The check and the baseline's trials are paid for first: without them the rest is worthless.
  bool can_afford(Seconds cost) const {
    return !terms_.budget || spent_ + reserved_ + cost <= *terms_.budget;
  }

  TrialReading trial(Scores& scores, const TrialRequest& request) {
    const TrialReading reading = measure_(request);
    spent_ += reading.took;
    scores.add(request.choice, reading.rate);
    return reading;
  }

  void trial_if_affordable(Phase phase, const Choice& choice) {
    if (!job_.is_out(choice) && can_afford(terms_.first.took)) trial(job_, {false, phase, choice});
  }

  Choice as_on_baseline(Choice choice) const {
    std::erase_if(choice, [&](const auto& set) { return !terms_.knobs[set.first].fits_baseline; });
    return terms_.first_of_baseline ? choice : Choice{};
  }

  Scores& screened() { return on_collectives_ ? collectives_ : job_; }

  // From the second on, the baseline may have a favourite of its own, which then races too.
  Seconds cost_of_another_on_baseline() const {
    const Seconds racing = baseline_cost() * (owed_to_baseline_.size() == 1 ? baseline_rounds : 0);
    return (on_collectives_ ? screen_cost_ : baseline_cost()) + racing;
  }

  void screen_each(const std::vector<Choice>& choices) {
    for (const Choice& choice : choices) {
      if (screened().is_out(choice)) continue;
      const Choice twin = as_on_baseline(choice);
      const bool owes = !twin.empty() && std::ranges::count(owed_to_baseline_, twin) == 0;
      const Seconds owed = owes ? cost_of_another_on_baseline() : Seconds{0};
      if (!can_afford(screen_cost_ + owed)) {
        ++result_.untried;
      } else if (trial(screened(), {false, Phase::screen, choice, on_collectives_}).rate && owes) {
        owed_to_baseline_.push_back(twin);
        reserved_ += owed;
      }
    }
  }

  void screen() {
    if (terms_.screens_on_collectives && can_afford(terms_.first.took * 2)) {
      const TrialReading plain = trial(collectives_, {false, Phase::screen, {}, true});
      on_collectives_ = plain.rate.has_value();
      if (on_collectives_) screen_cost_ = plain.took;
    }
    // What the collectives favour must still be tried on the job.
    if (on_collectives_) reserved_ += terms_.first.took * race_fields[0];
    const std::vector<Choice> singles = single_choices(terms_.knobs);
    screen_each(singles);
    std::vector<Choice> combinations =
        all_combinations(terms_.knobs).value_or(greedy_combinations(singles, screened()));
    std::ranges::stable_sort(combinations, std::greater{}, [&](const Choice& choice) {
      double promise = 0;
      for (const auto& setting : choice) promise += screened().gain({setting});
      return promise;
    });
    screen_each(combinations);
    if (!on_collectives_) return;
    reserved_ -= terms_.first.took * race_fields[0];
    for (const Choice& choice : collectives_.contenders(race_fields[0])) {
      trial(job_, {false, Phase::race, choice});
    }
  }

  void race() {
    for (const std::size_t most : race_fields) {
      std::vector<Choice> field = job_.contenders(most);
      if (field.size() < 2) return;
      std::ranges::shuffle(field, random_);
      for (const Choice& choice : field) trial_if_affordable(Phase::race, choice);
    }
  }

  bool does_as_well(const Choice& smaller, const Choice& whole) {
    bool as_well = false;
    for (std::size_t trials = 1; trials <= most_trim_trials; ++trials) {
      for (const Choice& choice : {smaller, whole}) {
        if (job_.count(choice) < trials) trial_if_affordable(Phase::trim, choice);
      }
      if (job_.is_out(smaller) || job_.count(smaller) == 0) return false;
      const double loss = job_.mean(whole) - job_.mean(smaller);
      const double error = job_.error_between(whole, smaller);
      as_well = loss < std::max(least_gain,
                                std::min({2.5 * error, job_.gain(whole) / 3, most_trimmed_loss}));
      if (loss < least_gain || loss > 4 * error) break;
    }
    return as_well;
  }

  // Without each setting that earns nothing.
  Choice trimmed(Choice choice) {
    for (const auto& [knob, value] : Choice(choice)) {
      Choice smaller = choice;
      smaller.erase(knob);
      if (!smaller.empty() && does_as_well(smaller, choice)) choice = smaller;
    }
    return choice;
  }

  // On fresh trials alone, since the best of many is lucky. Returns false if the leader failed.
  bool check(const Choice& leader) {
    std::vector<double> with;
    std::vector<double> without;
    for (const std::size_t look : check_looks) {
      while (with.size() < look) {
        const bool leader_goes_first = with.size() % 2 == 1;
        for (const bool is_leader : {leader_goes_first, !leader_goes_first}) {
          const auto rate = trial(job_, {false, Phase::check, is_leader ? leader : Choice{}}).rate;
          if (rate) (is_leader ? with : without).push_back(*rate);
          if (is_leader && !rate) return false;
        }
      }
      if (look == check_looks[0]) reserved_ -= terms_.first.took * 2 * look;
      const std::optional<Estimate> gain = estimate_ratio(without, with, check_confidence);
      result_.leader = leader;
      result_.gain = gain;
      result_.ending = job_.count({}) == 0                              ? Ending::ends_failures
                       : gain && gain->low.value_or(0) > 1 + least_gain ? Ending::faster
                                                                        : Ending::not_confirmed;
      const bool is_promising = gain && gain->value > 1 + 2 * least_gain;
      if (result_.ending != Ending::not_confirmed || !is_promising ||
          !can_afford(terms_.first.took * 2 * look)) {
        break;
      }
    }
    return true;
  }

  // It takes whatever looks best, with no proof: a baseline that is held back earns a false accept.
  // Its first trial is left out, since a cold start would make any setting look good.
  Choice best_for_baseline() {
    if (owed_to_baseline_.empty()) return {};
    Scores job;
    Scores collectives;
    Scores& screen = on_collectives_ ? collectives : job;
    trial(screen, {true, Phase::screen, {}, on_collectives_});
    for (const Choice& choice : owed_to_baseline_) {
      if (!screen.is_out(choice)) trial(screen, {true, Phase::screen, choice, on_collectives_});
    }
    std::vector<Choice> field(1);
    for (const Choice& choice : screen.contenders(1)) field.push_back(choice);
    const Choice twin = as_on_baseline(result_.leader);
    if (std::ranges::count(field, twin) == 0) field.push_back(twin);
    for (std::size_t round = 0; round < baseline_rounds && field.size() > 1; ++round) {
      std::ranges::shuffle(field, random_);
      for (const Choice& choice : field) trial(job, {true, Phase::race, choice});
      std::erase_if(field, [&](const Choice& choice) { return job.is_out(choice); });
      const Choice best = job.ranked(field).front();
      std::erase_if(field, [&](const Choice& choice) {
        return job.mean(best) - job.mean(choice) > 4 * job.error_between(best, choice);
      });
    }
    std::ranges::stable_sort(field, {}, &Choice::size);
    return job.ranked(field).front();
  }

  const SearchTerms& terms_;
  const std::function<TrialReading(const TrialRequest&)>& measure_;
  std::mt19937 random_;
  Seconds screen_cost_;
  Seconds spent_{0};
  Seconds reserved_{0};
  bool on_collectives_ = false;
  Scores job_;
  Scores collectives_;
  std::vector<Choice> owed_to_baseline_;
  SearchResult result_;
};

}  // namespace

SearchResult search(const SearchTerms& terms,
                    const std::function<TrialReading(const TrialRequest&)>& measure) {
  if (terms.knobs.empty()) return {.ending = Ending::nothing_to_try};
  return Search(terms, measure).run();
}

TrialCounts count_trials(const std::vector<KnobShape>& knobs, bool has_baseline) {
  const std::size_t sides = has_baseline ? 2 : 1;
  if (knobs.empty()) return {sides, sides};
  const std::optional<std::vector<Choice>> combinations = all_combinations(knobs);
  const std::size_t screened =
      1 + single_choices(knobs).size() + (combinations ? combinations->size() : knobs.size() - 1);
  const std::size_t race = race_fields[0] + race_fields[1];
  const std::size_t trim = knobs.size() < 2 ? 0 : most_trim_trials * (knobs.size() + 1);
  return {sides * screened + 2 * check_looks.front() + (has_baseline ? baseline_reserve : 0) +
              (knobs.size() < 2 ? 0 : race + knobs.size()),
          sides * (screened + 1) + race_fields[0] + race + trim + 2 * check_looks.back() +
              (has_baseline ? 1 + 3 * baseline_rounds : 0)};
}

}  // namespace shakedown::tune

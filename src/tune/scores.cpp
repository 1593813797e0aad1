#include "tune/scores.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace shakedown::tune {
namespace {

constexpr double score_of_failure = -1000;
// It counts as one repeated trial, and stands in until there are any.
constexpr double assumed_trial_noise = 0.02;

}  // namespace

void Scores::add(const Choice& choice, const std::optional<double>& rate) {
  if (rate) {
    logs_[choice].push_back(std::log(*rate));
  } else if (!choice.empty()) {
    failed_.insert(choice);
  }
}

std::size_t Scores::count(const Choice& choice) const {
  return logs_.contains(choice) ? logs_.at(choice).size() : 0;
}

double Scores::mean(const Choice& choice) const {
  if (count(choice) == 0) return score_of_failure;
  const std::vector<double>& logs = logs_.at(choice);
  return std::accumulate(logs.begin(), logs.end(), 0.0) / static_cast<double>(logs.size());
}

bool Scores::is_out(const Choice& choice) const {
  return std::ranges::any_of(failed_, [&](const Choice& part) {
    return std::includes(choice.begin(), choice.end(), part.begin(), part.end());
  });
}

double Scores::error_between(const Choice& one, const Choice& other) const {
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

std::vector<Choice> Scores::ranked(std::vector<Choice> choices) const {
  std::ranges::stable_sort(choices, std::greater{}, [&](const Choice& each) { return mean(each); });
  return choices;
}

std::vector<Choice> Scores::contenders(std::size_t most) const {
  std::vector<Choice> choices;
  for (const auto& [choice, logs] : logs_) {
    if (!choice.empty() && !is_out(choice) && gain(choice) > least_gain) choices.push_back(choice);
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

}  // namespace shakedown::tune

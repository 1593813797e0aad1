#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "stages/tuning/stage.h"

// Which trials to make, and what they show. It knows neither hosts nor settings, and the same
// readings always lead to the same requests, so a search resumes by being told them again.
namespace shakedown::tune {

using tuning::Ending;
using tuning::Phase;

// Which value each changed knob has, by their places. The empty one is the recipe as it is.
using Choice = std::map<std::size_t, std::size_t>;

struct KnobShape {
  std::size_t values = 0;
  bool fits_baseline = true;
};

struct TrialRequest {
  bool on_baseline = false;
  Phase phase = Phase::screen;
  Choice choice;
  bool on_collectives = false;
};

struct TrialReading {
  // Nothing for a trial that failed.
  std::optional<double> rate;
  Seconds took{0};
};

struct SearchTerms {
  // The likeliest to help come first.
  std::vector<KnobShape> knobs;
  // Each side's trial of the recipe as it is. They tell what a trial costs.
  TrialReading first;
  std::optional<TrialReading> first_of_baseline;
  bool screens_on_collectives = false;
  std::optional<Seconds> budget;
  std::uint32_t seed = 1;
};

struct SearchResult {
  Ending ending = Ending::no_gain;
  // The candidate runs with it only if the ending says that it helps.
  Choice leader;
  Choice baseline;
  std::optional<Estimate> gain;
  std::size_t untried = 0;
};

// A smaller gain is not worth a setting.
constexpr double least_gain = 0.01;

SearchResult search(const SearchTerms& terms,
                    const std::function<TrialReading(const TrialRequest&)>& measure);

// With the first trials, and without a budget.
struct TrialCounts {
  // Where one setting clearly helps.
  std::size_t usual = 0;
  // Unless a leader fails in its check, so that the next one is checked too.
  std::size_t most = 0;
};
TrialCounts count_trials(const std::vector<KnobShape>& knobs, bool has_baseline);

}  // namespace shakedown::tune

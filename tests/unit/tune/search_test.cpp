#include "tune/search.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <random>

#include "verdict/judge.h"
#include "verdict/made_runs.h"

namespace shakedown::tune {
namespace {

// With the values of leaving each alone, 24 combinations.
const std::vector<KnobShape> three_knobs = {{3}, {2}, {1}};

bool sets(const Choice& choice, std::size_t knob, std::size_t value) {
  return choice.contains(knob) && choice.at(knob) == value;
}

// A cluster whose true speeds are known. A trial takes a second, and one of speed 0 fails.
struct TunedWorld {
  std::function<double(const Choice&)> candidate = [](const Choice&) { return 1.0; };
  std::function<double(const Choice&)> baseline = [](const Choice&) { return 1.0; };
  double noise = 0.02;
  SearchTerms terms{.knobs = three_knobs};
  std::mt19937_64 random{7};
  std::vector<TrialRequest> requests;

  // The standard library's normal distribution differs between implementations.
  double with_noise(double speed) {
    const auto uniform = [&] { return (static_cast<double>(random() >> 11U) + 0.5) * 0x1p-53; };
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return speed * std::exp(noise * radius * std::cos(2 * std::numbers::pi * uniform()));
  }

  TrialReading read(const TrialRequest& request) {
    requests.push_back(request);
    const double speed = (request.on_baseline ? baseline : candidate)(request.choice);
    return {speed > 0 ? std::optional(with_noise(speed)) : std::nullopt, Seconds{1}};
  }

  SearchResult search() {
    requests.clear();
    terms.first = read({false, Phase::first});
    terms.first_of_baseline = read({true, Phase::first});
    ++terms.seed;
    return tune::search(terms, [&](const TrialRequest& request) { return read(request); });
  }

  bool verdict_accepts(const Choice& on_baseline, const Choice& on_candidate) {
    const auto three_runs = [&](double speed) {
      return std::vector{1 / with_noise(speed), 1 / with_noise(speed), 1 / with_noise(speed)};
    };
    const std::vector<double> baseline_s = three_runs(baseline(on_baseline));
    return verdict::judge(test::steady_runs(baseline_s, three_runs(candidate(on_candidate)), 20))
               .verdict == Outcome::accept;
  }

  // --gtest_output=json shows the counts.
  int of_searches(const char* name, int searches,
                  const std::function<bool(const SearchResult&)>& holds) {
    int count = 0;
    for (int i = 0; i < searches; ++i) count += holds(search()) ? 1 : 0;
    testing::Test::RecordProperty(name, count);
    return count;
  }
};

TEST(TuneSearch, FindsAGainOfTenPercentInOneValueAndRecommendsLittleElse) {
  TunedWorld world{.candidate = [](const Choice& choice) { return sets(choice, 1, 1) ? 1.1 : 1; }};
  int smallest = 0;

  const int found = world.of_searches("found", 400, [&](const SearchResult& result) {
    smallest += result.leader == Choice{{1, 1}} ? 1 : 0;
    return result.ending == Ending::faster && sets(result.leader, 1, 1);
  });

  RecordProperty("smallest", smallest);
  EXPECT_GE(found, 380);
  EXPECT_GE(smallest, 340);
}

TEST(TuneSearch, FindsAGainThatOneOfTwentyFourCombinationsHas) {
  const Choice needle = {{0, 2}, {1, 0}, {2, 0}};
  TunedWorld world{.candidate = [&](const Choice& choice) { return choice == needle ? 1.1 : 1; }};

  EXPECT_GE(world.of_searches("found", 400,
                              [&](const SearchResult& result) {
                                return result.ending == Ending::faster && result.leader == needle;
                              }),
            360);
}

TEST(TuneSearch, SeldomRecommendsAnythingWhereNothingHelps) {
  for (const double noise : {0.02, 0.1}) {
    TunedWorld world{.noise = noise};

    EXPECT_LE(world.of_searches(noise < 0.1 ? "recommended" : "recommended_in_much_noise", 400,
                                [](const auto& result) { return result.ending == Ending::faster; }),
              20);
  }
}

// Both see the same noise in their verdict's runs, so any difference is the search's doing.
TEST(TuneSearch, AcceptsACandidateAtATrue94PercentNoMoreOftenThanAPilot) {
  for (const double shared_gain : {1.0, 1.1}) {
    const auto speed = [=](const Choice& choice) { return sets(choice, 0, 0) ? shared_gain : 1; };
    TunedWorld world{.candidate = [&](const Choice& choice) { return 0.94 * speed(choice); },
                     .baseline = speed};
    int by_pilot = 0;

    const std::string name = shared_gain > 1 ? "accepted_where_both_gain" : "accepted";
    const int by_tune = world.of_searches(name.c_str(), 300, [&](const SearchResult& result) {
      const std::mt19937_64 before = world.random;
      by_pilot += world.verdict_accepts({}, {}) ? 1 : 0;
      world.random = before;
      return world.verdict_accepts(result.baseline,
                                   result.ending == Ending::faster ? result.leader : Choice{});
    });

    RecordProperty(name + "_by_pilot", by_pilot);
    EXPECT_LE(by_tune, by_pilot);
  }
}

TEST(TuneSearch, GivesTheBaselineItsOwnBestAndNotWhatHarmsIt) {
  TunedWorld world{.candidate = [](const Choice& choice) { return sets(choice, 0, 0) ? 1.3 : 1; },
                   .baseline =
                       [](const Choice& choice) {
                         return sets(choice, 0, 0) ? 0.8 : sets(choice, 0, 1) ? 1.2 : 1;
                       }};

  const SearchResult result = world.search();

  EXPECT_TRUE(sets(result.leader, 0, 0));
  EXPECT_TRUE(sets(result.baseline, 0, 1));
}

TEST(TuneSearch, TriesAValueThatFailsOnlyOnce) {
  TunedWorld world{.candidate = [](const Choice& choice) {
    return sets(choice, 0, 0) ? 0 : sets(choice, 2, 0) ? 1.2 : 1;
  }};

  const SearchResult result = world.search();

  EXPECT_EQ(result.ending, Ending::faster);
  EXPECT_EQ(std::ranges::count_if(world.requests, [](auto& one) { return sets(one.choice, 0, 0); }),
            1);
}

TEST(TuneSearch, ChecksTheNextBestWhenTheLeaderFailsLater) {
  int trials = 0;
  TunedWorld world{.candidate =
                       [&](const Choice& choice) {
                         if (sets(choice, 0, 0)) return ++trials > 1 ? 0 : 2.0;
                         return sets(choice, 0, 1) ? 1.2 : 1;
                       },
                   .terms = {.knobs = {{3}}}};

  const SearchResult result = world.search();

  EXPECT_EQ(result.ending, Ending::faster);
  EXPECT_EQ(result.leader, (Choice{{0, 1}}));
}

TEST(TuneSearch, RecommendsWhatEndsTheFailuresOfTheRecipe) {
  TunedWorld world{.candidate = [](const Choice& choice) { return sets(choice, 1, 0) ? 1 : 0; },
                   .terms = {.knobs = {{1}, {2}}}};

  const SearchResult result = world.search();

  EXPECT_EQ(result.ending, Ending::ends_failures);
  EXPECT_TRUE(sets(result.leader, 1, 0));
  EXPECT_FALSE(result.gain);
}

TEST(TuneSearch, CombinesTheBestValuesOfALargeSpaceInFewTrials) {
  TunedWorld world{.candidate =
                       [](const Choice& choice) {
                         return (sets(choice, 1, 2) ? 1.15 : 1) * (sets(choice, 4, 0) ? 1.15 : 1);
                       },
                   .noise = 0.005,
                   .terms = {.knobs = std::vector<KnobShape>(6, {3})}};

  EXPECT_EQ(world.search().leader, (Choice{{1, 2}, {4, 0}}));
  EXPECT_LE(world.requests.size(), count_trials(world.terms.knobs, true).most);
}

TEST(TuneSearch, KeepsToItsBudgetAndCountsWhatItLeftOut) {
  for (int budget = 2; budget < 90; ++budget) {
    TunedWorld world{.candidate = [](const Choice& choice) { return sets(choice, 0, 0) ? 1.2 : 1; },
                     .terms = {.knobs = three_knobs, .budget = Seconds{budget}}};

    const SearchResult result = world.search();

    EXPECT_LE(std::ssize(world.requests), budget);
    EXPECT_EQ(result.untried > 0, budget < 61) << budget;
    EXPECT_EQ(result.ending == Ending::faster, budget >= 15) << budget;
  }
}

TEST(TuneSearch, RecommendsNothingThatHelpsOnlyTheCollectives) {
  TunedWorld world{.terms = {.knobs = three_knobs, .screens_on_collectives = true}};
  world.candidate = [&](const Choice& choice) {
    return !sets(choice, 0, 1) ? 1 : world.requests.back().on_collectives ? 1.5 : 0.9;
  };

  EXPECT_EQ(world.search().ending, Ending::no_gain);
  EXPECT_LE(std::ranges::count(world.requests, false, &TrialRequest::on_collectives), 6);
}

}  // namespace
}  // namespace shakedown::tune

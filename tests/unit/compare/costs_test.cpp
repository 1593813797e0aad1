#include <gtest/gtest.h>

#include "compare/offers.h"
#include "core/json.h"
#include "support/support.h"
#include "verdict/acceptance/judge.h"
#include "verdict/made_runs.h"

namespace shakedown::test {
namespace {

compare::OfferFacts offer_at(const std::string& name, double tokens_per_s, double price) {
  return {.name = name,
          .hosts = 10,
          .tokens_per_s = Estimate{tokens_per_s, tokens_per_s * 0.99, tokens_per_s * 1.01},
          .wire_bytes_per_token = models::Range{},
          .host_hour_usd = price,
          .tariff = {.billed_ends = 2, .tiers = {{std::nullopt, 0.01}}}};
}

TEST(CompareCosts, RanksByTheWholeWorkAndGivesThePriceThatDrawsLevel) {
  const compare::Ranking ranking = compare::rank(
      {offer_at("slow", 1000, 10), offer_at("dear", 4000, 60), offer_at("best", 2000, 15)},
      {.tokens = 0.9 * 86400 * 2000});

  EXPECT_EQ(ranking.cheapest, "best");
  EXPECT_DOUBLE_EQ(ranking.offers[0].days->estimate.value, 1);
  EXPECT_DOUBLE_EQ(ranking.offers[0].usd->estimate.value, 10 * 24 * 15);
  EXPECT_EQ(ranking.break_even->offer, "slow");
  EXPECT_DOUBLE_EQ(ranking.break_even->host_hour_usd->value, 7.5);
}

TEST(CompareCosts, LetsTheTransferBillOverturnALowerPrice) {
  compare::OfferFacts spanning = offer_at("spanning", 1000, 1);
  spanning.wire_bytes_per_token = {1e6, 1e6};

  const compare::Ranking ranking = compare::rank({spanning, offer_at("near", 1000, 2)}, {1e9});

  EXPECT_EQ(ranking.cheapest, "near");
  EXPECT_DOUBLE_EQ(ranking.offers[1].transfer_usd->estimate.value, 20'000);
  EXPECT_FALSE(ranking.break_even->host_hour_usd);
}

TEST(CompareCosts, NamesNobodyWhileIntervalsOverlapOrAnOfferHasNoFigures) {
  compare::OfferFacts once = offer_at("once", 9000, 1);
  once.tokens_per_s = Estimate{9000};
  compare::OfferFacts unpriced = offer_at("unpriced", 10, 1);
  unpriced.host_hour_usd.reset();

  for (const auto& other : {offer_at("close", 1030, 10), once, unpriced}) {
    EXPECT_FALSE(
        compare::rank({offer_at("a", 1000, 10), offer_at("b", 100, 10), other}, {}).cheapest)
        << other.name;
  }
}

TEST(CompareCosts, ChargesASlowRecoveryAndDoesNotFavourAnOfferForHavingADrill) {
  std::vector offers = {offer_at("quick", 1000, 10), offer_at("slow", 1000, 10),
                        offer_at("undrilled", 1000, 10)};
  offers[0].restart = Seconds{60};
  offers[1].restart = Seconds{4 * 3600};

  const compare::Ranking ranking = compare::rank(offers, {});

  EXPECT_EQ(ranking.offers[0].name, "quick");
  EXPECT_EQ(ranking.offers[2].name, "slow");
  EXPECT_EQ(ranking.offers[1].recovery_s->origin, compare::Footing::assumed);
  EXPECT_NEAR(ranking.offers[1].goodput->estimate.value, ranking.offers[0].goodput->estimate.value,
              0.001);
}

compare::Source source_running(const std::string& command, const Environment& env = {}) {
  compare::Source source{.evidence = steady_runs({}, {1, 1, 1}),
                         .frozen = {{"job.command", "\"" + command + "\""}}};
  source.evidence.plan.candidate.env = env;
  return source;
}

TEST(CompareLikeness, LetsHardwareChangeTheSplitTheFoldersAndTheSoftware) {
  compare::Source other = source_running("torchrun --nnodes 4 /b/train.py --layers 8");
  other.evidence.plan.candidate.settings[setting::software] = "ROCm";
  compare::Source one = source_running("torchrun --nnodes 2 /a/train.py --layers 8");
  one.evidence.plan.candidate.settings[setting::software] = "CUDA";

  EXPECT_TRUE(compare::require_like_work(one, other, {}).empty());
}

TEST(CompareLikeness, RefusesAnotherModelUnlessThatIsAllowed) {
  const compare::Source one = source_running("python train.py --layers 8");
  const compare::Source deeper = source_running("python train.py --layers 80");
  const compare::Source by_variable =
      source_running("python train.py --layers 8", {{"MODEL_SIZE", "70b"}});

  EXPECT_THROW(compare::require_like_work(one, deeper, {}), Error);
  EXPECT_THROW(compare::require_like_work(one, by_variable, {}), Error);
  EXPECT_EQ(compare::require_like_work(one, deeper, {"job"}).size(), 1);
}

TEST(CompareOffers, DoesNotRankAnAcceptanceWhoseSoakConfirmedAFault) {
  const TemporaryFolder folder;
  RunDirectory run =
      RunDirectory::create(folder.path() / "run", {.candidate = {candidate_name, {{"h1"}}}}, {});
  run.add(acceptance::Agreement{});
  const acceptance::SoakLap lap{.findings = {{.check = "compute", .host = "h1"}}};
  run.add(lap);
  EXPECT_EQ(compare::read_source(run.path()).fault, std::nullopt);

  run.add(lap);
  EXPECT_EQ(compare::read_source(run.path()).fault,
            "Its acceptance found a fault (compute on h1); see that report.");
}

}  // namespace
}  // namespace shakedown::test

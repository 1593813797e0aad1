#include "report/pilot_report.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "core/text.h"
#include "document/markup.h"
#include "report/sections/sections.h"
#include "report/wording.h"

namespace shakedown::report {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

struct AcceptedPilot : testing::Test {
  AcceptedPilot() {
    evidence.plan.baseline = {.name = baseline_name,
                              .hosts = {{.name = "a1", .zone = "a"}, {.name = "a2", .zone = "a"}}};
    evidence.plan.candidate = {.name = candidate_name,
                               .hosts = {{.name = "a1", .zone = "a"}, {.name = "b1", .zone = "b"}}};
    evidence.runs.resize(6);
    const SideSummary side{.throughput_per_s = 250000,
                           .median_step_s = 2,
                           .p95_step_s = 2.1,
                           .runs = std::vector<RunSummary>(3, {.records = 100})};
    verdict = {.verdict = Outcome::accept,
               .throughput_ratio = Estimate{0.99, 0.98, 1},
               .p95_ratio = Estimate{1.01, 1, 1.02},
               .work_unit = WorkUnit::tokens,
               .baseline = side,
               .candidate = side};
  }

  std::string summary() const {
    return to_terminal(
        terminal_summary(evidence, {verdict, verdict::find_cause(evidence, verdict)}, false));
  }

  Evidence evidence;
  Verdict verdict;
};

TEST_F(AcceptedPilot, SummaryGivesTheVerdictFirstThenRatiosSidesAndSize) {
  EXPECT_THAT(summary(), StartsWith("ACCEPT: The candidate meets every threshold.\n"));
  EXPECT_THAT(summary(), ContainsRegex("0.990 +0.980 to 1.000 +at least 0.95 +met\n"));
  EXPECT_THAT(summary(), ContainsRegex("candidate +3 +250,000 +2 s +2.1 s +0 +0\n"));
  EXPECT_THAT(summary(), HasSubstr("2 hosts in zone a against 1 + 1 hosts in zones a, b"));
}

TEST_F(AcceptedPilot, StorageIsListedOnceAsNotMeasuredWhetherSkippedOrNeverReached) {
  const auto gaps = [&] {
    return std::get<List>(not_measured_section(evidence, verdict).blocks.at(0)).items;
  };
  EXPECT_THAT(gaps(), testing::Contains(ContainsRegex("[Ss]torage")).Times(1));

  evidence.skipped = {{.stage = "storage", .why = "the recipe names no folder."}};
  EXPECT_THAT(gaps(), testing::Contains(ContainsRegex("[Ss]torage")).Times(1));
}

TEST_F(AcceptedPilot, WaivedP95IsNeverShownAsMet) {
  verdict.p95_ratio.reset();
  verdict.policy.allow = {"p95"};

  EXPECT_THAT(summary(), HasSubstr("but p95, which was waived"));
  EXPECT_THAT(summary(), ContainsRegex("unknown +unknown +at most 1.10 +waived\n"));
}

TEST_F(AcceptedPilot, LonePlacementHasATargetAndNoRatio) {
  evidence.plan.baseline.reset();
  verdict.baseline.reset();
  verdict.policy.min_tokens_per_s = 240000;
  verdict.tokens_per_s = Estimate{250000, 249000, 251000};

  EXPECT_THAT(summary(), ContainsRegex("249,000 to 251,000 +at least 240,000 +met\n"));
  EXPECT_THAT(summary(), Not(HasSubstr("ratio")));
}

TEST_F(AcceptedPilot, SideWithoutRunsHasUnknownCountsRatherThanNone) {
  verdict.candidate = {};

  EXPECT_THAT(summary(), ContainsRegex("candidate +0( +unknown){5}\n"));
}

TEST_F(AcceptedPilot, RejectPointsToTuneOnlyWhereThereIsARecipeAndNoSlowHost) {
  verdict.verdict = Outcome::reject;
  EXPECT_THAT(summary(), Not(HasSubstr("shakedown tune")));
  evidence.plan.recipe = "[job]";
  EXPECT_THAT(summary(), HasSubstr("shakedown tune"));
  verdict.reasons = {{ReasonCode::suspect_host, "In the candidate, b1 is slow."}};
  EXPECT_THAT(summary(), Not(HasSubstr("shakedown tune")));
}

TEST_F(AcceptedPilot, GateNamesItsStageAndNextStep) {
  evidence.runs.clear();
  evidence.gate = Gate{"net", "b1 is unreachable", "replace b1"};
  verdict = {};

  EXPECT_THAT(summary(), StartsWith("INCONCLUSIVE: The pilot stopped at its net stage"));
  EXPECT_THAT(summary(), HasSubstr("replace b1"));
}

TEST_F(AcceptedPilot, SummaryFitsOneScreenHoweverMuchThereIsToSay) {
  const std::string long_text = join(std::vector<std::string>(90, "word\x1b[2J\n"), " ");
  evidence.plan.stand_in = "loopback";
  verdict.next_step = "run again " + long_text;
  for (const std::size_t reasons : {1, 3, 8, 40}) {
    verdict.reasons.assign(reasons, {ReasonCode::failures, long_text});
    const std::string text = summary();

    EXPECT_LE(std::ranges::count(text, '\n'), 22);
    for (const std::string_view line : split(text, '\n')) EXPECT_LE(line.size(), 100U);
    EXPECT_THAT(text, HasSubstr("run again"));
    EXPECT_THAT(text, HasSubstr("Shortened"));
    EXPECT_THAT(text, Not(HasSubstr("\x1b")));
  }
}

TEST_F(AcceptedPilot, PageQuotesAnExplanationAsText) {
  verdict.candidate.runs[1].failures = {{"crash", "rank 3 <died>"}};
  verdict.candidate.runs[1].explanation = "I pulled <i>a cable</i>";

  const std::string html = to_html(pilot_document(evidence, {verdict}));

  EXPECT_THAT(html, HasSubstr("Failures in candidate 2, explained"));
  EXPECT_THAT(html, HasSubstr("<blockquote><p>I pulled &lt;i&gt;a cable&lt;/i&gt;</p>"));
}

TEST(Threshold, RoundingNeverCarriesAFigureAcrossIt) {
  EXPECT_EQ(Threshold{.limit = 0.95}.format(0.94996), "0.94996");
  EXPECT_EQ(Threshold{.limit = 0.95}.format(0.95004), "0.950");
  EXPECT_EQ((Threshold{.limit = 1.1, .is_floor = false}.format(1.1004)), "1.1004");
  EXPECT_EQ((Threshold{.limit = 250000, .is_ratio = false}.format(249999.7)), "249,999.7");
  EXPECT_EQ(Threshold{.limit = 0.9525}.limit_text(), "at least 0.9525");
}

TEST(Threshold, IsMetOnlyWhenItsWholeIntervalPasses) {
  const auto result = [](const Estimate& estimate) {
    return Threshold{.estimate = estimate, .limit = 0.95}.standing_text();
  };
  EXPECT_EQ(result({0.97, 0.95, 0.99}), "met");
  EXPECT_EQ(result({0.97, 0.94, 0.99}), "too close to call");
  EXPECT_EQ(result({0.97, {}, {}}), "too few runs");
  EXPECT_EQ(result({0.94, 0.92, 0.96}), "missed, within noise");
  EXPECT_EQ(result({0.90, 0.88, 0.92}), "missed");
}

TEST(Scale, HasDistinctTicksForAnyValues) {
  const std::vector<std::vector<double>> cases = {
      {}, {0}, {1, 1}, {0.999, 1.001}, {6, 9}, {1e-6, 1e3}, {250000, 250001}};
  for (const bool logarithmic : {false, true}) {
    for (const std::vector<double>& values : cases) {
      const std::vector<Scale::Tick> ticks =
          Scale({.logarithmic = logarithmic}, values, 0, 100).ticks(4);

      EXPECT_GE(ticks.size(), 2U) << testing::PrintToString(values);
      EXPECT_TRUE(std::ranges::adjacent_find(ticks, {}, &Scale::Tick::label) == ticks.end());
    }
  }
}

}  // namespace
}  // namespace shakedown::report

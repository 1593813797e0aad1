#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "made_runs.h"
#include "report/pilot_report.h"
#include "verdict/cause/cause.h"
#include "verdict/judge.h"

namespace shakedown::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using verdict::judge;

Evidence runs_on_hosts(const SlowHostSearch& search = {}) {
  Evidence evidence = equal_runs();
  evidence.plan.baseline->hosts = {{.name = "a1"}, {.name = "a2"}};
  evidence.plan.candidate.hosts = {{.name = "a1"}, {.name = "b1"}};
  evidence.net = NetResult{.slow_host_search = search};
  return evidence;
}

Evidence runs_with_slow_host(const std::string& name, const std::string& state = host_speed::slow) {
  return runs_on_hosts({.hosts = {{name, state, 5e9, 10e9}}});
}

ImportedFile nccl_log_of_host(const std::string& side, const std::string& host,
                              const std::string& network) {
  TransportProof proof{.hosts = {{host, "", network, "", {{.transport = network}}}}};
  return {.placement = side, .file = host + ".log", .summary = {{"transport", proof}}};
}

TEST(HostDoubts, ASlowBaselineHostBarsAnAcceptButNotAReject) {
  for (const char* name : {"a1", "a2"}) {
    Evidence evidence = runs_with_slow_host(name);
    const Verdict judged = judge(evidence);
    EXPECT_EQ(judged.verdict, Outcome::inconclusive);
    EXPECT_EQ(name_of(judged.reasons[0].code), "unhealthy-baseline");
    EXPECT_THAT(judged.reasons[0].text, HasSubstr(name));
    EXPECT_FALSE(verdict::more_runs_could_decide(judged));
    change_logs(evidence, candidate_name, [](StepLog& log) { log = steady_log(2); });
    EXPECT_EQ(judge(evidence).verdict, Outcome::reject);
  }
}

TEST(HostDoubts, ASlowLinkCountsOnlyInsideTheBaseline) {
  const auto outcome_with = [](const std::vector<std::string>& ends) {
    return judge(runs_on_hosts({.slow_links = {{ends, {}, 5e9, 10e9}}})).verdict;
  };
  EXPECT_EQ(outcome_with({"a1", "a2"}), Outcome::inconclusive);
  EXPECT_EQ(outcome_with({"a2", "b1"}), Outcome::accept);
}

TEST(HostDoubts, AnAcceptNamesASlowOrSuspectHostInItsFirstLines) {
  for (const Evidence& evidence :
       {runs_with_slow_host("b1"), runs_with_slow_host("b1", host_speed::undecided)}) {
    const Verdict judged = judge(evidence);
    EXPECT_EQ(judged.verdict, Outcome::accept);
    EXPECT_THAT(codes_of(judged), ElementsAre("suspect-host"));
    const std::string text = to_terminal(report::terminal_summary(evidence, {judged}, false));
    const std::string first_lines = text.substr(0, text.find("\n\n"));
    for (const char* part :
         {"candidate, b1", "whether hosts exchanged data", "rarer than one in 40 s"}) {
      EXPECT_THAT(first_lines, HasSubstr(part));
    }
    const std::string page = to_markdown(report::pilot_document(evidence, {judged}));
    EXPECT_THAT(page.substr(0, page.find("\n## ")), HasSubstr("b1"));
  }
}

TEST(HostDoubts, APreflightWarningOfEveryHostNamesNone) {
  Evidence evidence = runs_on_hosts();
  const CheckResult warning{"clock", HealthState::warn};
  evidence.preflight = PreflightResult{
      .hosts = {{"a1", {}, {warning}}, {"a2", {}, {warning}}, {"b1", {}, {warning}}}};
  EXPECT_THAT(judge(evidence).reasons, IsEmpty());
  evidence.preflight->hosts[0].checks.clear();
  evidence.preflight->hosts[1].checks.clear();
  EXPECT_THAT(judge(evidence).reasons.at(0).text, HasSubstr("clock check warned of b1"));
}

TEST(HostDoubts, OneHostOnTcpIsSeenAcrossTheLogsOfItsSide) {
  const auto judged_with = [](const std::string& side, const std::string& other_network) {
    Evidence evidence = equal_runs();
    evidence.imported = {nccl_log_of_host(side, "n1", other_network),
                         nccl_log_of_host(side, "n2", "socket")};
    return judge(evidence);
  };
  EXPECT_EQ(judged_with(baseline_name, "efa").verdict, Outcome::inconclusive);
  EXPECT_EQ(judged_with(baseline_name, "socket").verdict, Outcome::accept);
  EXPECT_EQ(judged_with(candidate_name, "efa").verdict, Outcome::accept);
  EXPECT_THAT(judged_with(candidate_name, "efa").reasons.at(0).text, HasSubstr("n2 fell back"));
}

TEST(HostDoubts, WrongSumsOnEitherSideBarAnAccept) {
  for (const std::string& side : {baseline_name, candidate_name}) {
    Evidence evidence = equal_runs();
    evidence.sweeps = {{.placement = side, .rows = {{.wrong = 2}}}};
    EXPECT_THAT(codes_of(judge(evidence)), ElementsAre("wrong-sums"));
    evidence.sweeps.clear();
    evidence.imported = {{.placement = side, .file = "sum.txt", .summary = {{"wrong", 2}}}};
    EXPECT_EQ(judge(evidence).verdict, Outcome::inconclusive);
  }
}

TEST(HostDoubts, HostsThatExchangedNoDataBarAnAcceptAndUnknownIsNotNone) {
  Evidence evidence = runs_on_hosts();
  EXPECT_EQ(judge(evidence).verdict, Outcome::accept);
  EXPECT_THAT(judge(evidence).unchecked, Contains("link_use"));
  for (JobRun& run : evidence.runs) run.hosts_exchanged_data = true;
  EXPECT_THAT(judge(evidence).unchecked, Not(Contains("link_use")));
  evidence.runs[4].hosts_exchanged_data = false;
  EXPECT_THAT(codes_of(judge(evidence)), ElementsAre("link-unused"));
}

}  // namespace
}  // namespace shakedown::test

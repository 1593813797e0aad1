#include "verdict/cause/cause.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "made_runs.h"
#include "verdict/judge.h"

namespace shakedown::test {
namespace {

using testing::HasSubstr;

Hosts hosts_in_their_zones(const std::vector<std::string>& names) {
  Hosts hosts;
  for (const std::string& name : names) hosts.push_back({.name = name, .zone = name.substr(0, 1)});
  return hosts;
}

CollectiveSweep sweep_of_job_call(const std::string& placement, double time_s) {
  const Distribution time_us{.min = time_s * 1e6, .median = time_s * 1e6};
  return {
      .placement = placement,
      .backend = Backend::nccl,
      .rows =
          {{.collective = "all_reduce", .size_bytes = 1'000'000, .ranks = 4, .time_us = time_us}},
      .job = {
          .calls = {{.collective = "all_reduce", .size_bytes = 1'000'000, .calls_per_step = 10}}}};
}

// Steps of 1 s, each with ten all-reduces of 1 MB. They wait for 15 round trips between the zones,
// and send 15 MB from each host.
Evidence two_zone_pilot(double candidate_s, double least_rtt_s, double median_rtt_s,
                        double bits_per_s) {
  Evidence evidence = steady_runs({1, 1, 1}, {candidate_s, candidate_s, candidate_s});
  evidence.plan.baseline = {baseline_name, hosts_in_their_zones({"a1", "a2", "a3", "a4"})};
  evidence.plan.candidate.hosts = hosts_in_their_zones({"a1", "a2", "b1", "b2"});
  const Distribution near{.min = 10, .median = 10};
  const Distribution far{.min = least_rtt_s * 1e6, .median = median_rtt_s * 1e6};
  evidence.net = {.zone_pairs = {{"a", "b", far, {}, bits_per_s},
                                 {"a", "a", near, {}, 1e11},
                                 {"b", "b", near, {}, 1e11}}};
  evidence.sweeps = {sweep_of_job_call(baseline_name, 0.001),
                     sweep_of_job_call(candidate_name, 0.001 + (candidate_s - 1) / 10)};
  return evidence;
}

verdict::Cause cause_in(const Evidence& evidence) {
  return verdict::find_cause(evidence, verdict::judge(evidence));
}

NetResult& net_in(Evidence& evidence) {
  return evidence.net ? *evidence.net : evidence.net.emplace();
}

TEST(Cause, IsNoneForAnAcceptedCandidateHoweverFarAway) {
  EXPECT_EQ(name_of(cause_in(two_zone_pilot(1.01, 0.05, 0.05, 1e9)).kind), "none");
}

TEST(Cause, GivesTheShareThatTheModelExplains) {
  const verdict::Cause cause = cause_in(two_zone_pilot(1.2, 0.01, 0.01, 1e11));
  EXPECT_EQ(name_of(cause.kind), "latency");
  EXPECT_NEAR(cause.lost_step.value_or(Seconds{0}).count(), 0.2, 1e-6);
  EXPECT_NEAR(cause.explained_share.value_or(0), 0.75, 0.01);
}

TEST(Cause, TellsJitterAndBandwidthFromLatency) {
  EXPECT_EQ(name_of(cause_in(two_zone_pilot(1.2, 0.002, 0.01, 1e11)).kind), "jitter");
  EXPECT_EQ(name_of(cause_in(two_zone_pilot(1.2, 0.002, 0.002, 1e9)).kind), "bandwidth");
}

TEST(Cause, IsUnknownWhereTheLinkExplainsLittle) {
  const verdict::Cause cause = cause_in(two_zone_pilot(2, 0.002, 0.002, 1e11));
  EXPECT_EQ(name_of(cause.kind), "unknown");
  EXPECT_FALSE(cause.explained_share);
}

TEST(Cause, IsUnknownWhereTwoSuspectsCostAlike) {
  EXPECT_EQ(name_of(cause_in(two_zone_pilot(1.25, 0.008, 0.008, 1e9)).kind), "unknown");
}

TEST(Cause, DistrustsTheRateOfAStreamThatWasTooShortToSettle) {
  Evidence evidence = two_zone_pilot(1.2, 0.01, 0.01, 3e8);
  net_in(evidence).zone_pairs.front().alone = {.duration_s = 10};
  EXPECT_EQ(name_of(cause_in(evidence).kind), "bandwidth");
  net_in(evidence).zone_pairs.front().alone = {.duration_s = 0.3};
  EXPECT_EQ(name_of(cause_in(evidence).kind), "latency");
}

TEST(Cause, IsNeverNamedFromRoundTripsAlone) {
  Evidence evidence = two_zone_pilot(1.2, 0.01, 0.01, 1e11);
  evidence.sweeps.back() = sweep_of_job_call(candidate_name, 0.001);
  EXPECT_EQ(name_of(cause_in(evidence).kind), "unknown");
  evidence.sweeps.clear();
  EXPECT_EQ(name_of(cause_in(evidence).kind), "unknown");
}

TEST(Cause, IsUnknownForLogsAloneAndForUnlikeRuns) {
  EXPECT_EQ(name_of(cause_in(steady_runs({1, 1, 1}, {2, 2, 2})).kind), "unknown");
  Evidence unlike = two_zone_pilot(1.2, 0.01, 0.01, 1e11);
  for (JobRun& run : unlike.runs) run.log.settings[setting::precision] = run.placement;
  EXPECT_EQ(name_of(cause_in(unlike).kind), "unknown");
}

TEST(Cause, BlamesNeitherLinkNorHostUntilAHostIsConfirmed) {
  Evidence evidence = two_zone_pilot(1.15, 0.001, 0.001, 1e9);
  net_in(evidence).zone_pairs.back().throughput_bits_per_s = 1e9;
  EXPECT_EQ(name_of(cause_in(evidence).kind), "unknown");

  net_in(evidence).slow_hosts = std::vector<std::string>{"b2"};
  net_in(evidence).slow_host_search = {.hosts = {{"b2", host_speed::slow, 1e9, 1e11}}};
  const verdict::Cause cause = cause_in(evidence);
  EXPECT_EQ(name_of(cause.kind), "slow-host");
  EXPECT_EQ(cause.host, "b2");
}

TEST(Cause, CountsOnlyPacketsThatWereReallyLost) {
  Evidence evidence = two_zone_pilot(1.3, 0.002, 0.002, 1e9);
  std::optional<Throughput>& paced = net_in(evidence).zone_pairs.front().paced;
  paced = {.retransmissions = Retransmissions{1000, 20, 20}};
  EXPECT_EQ(name_of(cause_in(evidence).kind), "bandwidth");
  paced = {.retransmissions = Retransmissions{1000, 20, 0}};
  EXPECT_EQ(name_of(cause_in(evidence).kind), "loss");
}

TEST(Cause, BlamesStorageOnlyWhereItsTrafficMetTheJob) {
  Evidence evidence = two_zone_pilot(1.2, 0.01, 0.01, 1e11);
  evidence.storage = {
      {.placement = candidate_name, .loaded_sweep = sweep_of_job_call(candidate_name, 0.1)}};
  EXPECT_EQ(name_of(cause_in(evidence).kind), "latency");
  evidence.storage.front().during_job = true;
  EXPECT_EQ(name_of(cause_in(evidence).kind), "storage");
}

TEST(Cause, PassesOverAnInterleavedOrderThatKeepsTheTrafficAtHome) {
  Evidence evidence = two_zone_pilot(1.3, 0.01, 0.01, 1e11);
  evidence.plan.candidate.hosts = hosts_in_their_zones({"a1", "b1", "a2", "b2"});
  EXPECT_EQ(name_of(cause_in(evidence).kind), "rank-order");
  evidence.runs.back().traffic = {.flows = {{"a", "a", "job", 9000}, {"a", "b", "job", 1000}}};
  EXPECT_EQ(name_of(cause_in(evidence).kind), "latency");
}

TEST(Cause, NamesTheHostThatFellToTcp) {
  Evidence evidence = steady_runs({1, 1, 1}, {2, 2, 2});
  for (JobRun& run : evidence.runs) {
    const char* second = run.placement == baseline_name ? "efa" : "socket";
    run.transport = {
        .hosts = {{.name = "h1", .transport = "efa"}, {.name = "h2", .transport = second}}};
  }
  const verdict::Cause cause = cause_in(evidence);
  EXPECT_EQ(name_of(cause.kind), "transport");
  EXPECT_EQ(cause.host, "h2");
}

TEST(Cause, NamesAStragglerOnlyAgainstTheBaselinesTraces) {
  Evidence evidence = two_zone_pilot(1.5, 0.001, 0.001, 1e11);
  evidence.profiles = {{.placement = candidate_name, .straggler = Straggler{3, 0.3}}};
  EXPECT_EQ(name_of(cause_in(evidence).kind), "unknown");
  evidence.profiles.push_back({.placement = baseline_name});
  EXPECT_EQ(cause_in(evidence).host, "b2");
}

TEST(Cause, OfAStoppedPilotIsWhatStoppedIt) {
  Evidence evidence = two_zone_pilot(1.2, 0.01, 0.01, 1e11);
  evidence.runs.clear();
  evidence.gate = {"job", "the job crashed", "mend it"};
  EXPECT_EQ(name_of(cause_in(evidence).kind), "unknown");
  EXPECT_EQ(cause_in(evidence).evidence, "the job crashed");
  evidence.gate = {"transport", "b1 uses sockets", "mend it"};
  EXPECT_EQ(name_of(cause_in(evidence).kind), "transport");
}

TEST(StopEarly, StopsOnlyWhereTheBestCaseClearlyMissesThePolicy) {
  Evidence evidence = two_zone_pilot(1.2, 0.01, 0.01, 1e11);
  evidence.runs.clear();
  EXPECT_FALSE(verdict::rule_out_early(evidence, 3));
  // Nothing says how much of its traffic a job of one's own hides.
  EXPECT_FALSE(verdict::rule_out_early(evidence, std::nullopt));
  evidence.gate = verdict::rule_out_early(evidence, 1);
  EXPECT_THAT(evidence.gate.value_or(Gate{}).cause, HasSubstr("the job was not run"));
  EXPECT_EQ(name_of(cause_in(evidence).kind), "latency");
}

}  // namespace
}  // namespace shakedown::test

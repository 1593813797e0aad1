#include <cmath>
#include <random>

#include "core/json.h"
#include "report/pilot_report.h"
#include "stages/monitor/recorder.h"
#include "support/support.h"
#include "verdict/judge.h"
#include "verdict/made_runs.h"

namespace shakedown::monitor {
namespace {

Hosts monitored_hosts(int count) {
  Hosts hosts;
  for (int i = 0; i < count; ++i)
    hosts.push_back({.name = "gpu" + std::to_string(i), .zone = i % 2 == 0 ? "a" : "b"});
  return hosts;
}

// One sample a second, from a host whose clock is `ahead_s` ahead.
template <typename ValueAt>
void report_seconds(MonitorRecorder& recorder, std::size_t host, double ahead_s, int seconds,
                    Signal signal, const ValueAt& value_at) {
  MonitorReply reply{.clock_s = ahead_s + seconds};
  for (int at = 0; at < seconds; ++at)
    reply.samples.push_back({ahead_s + at, ahead_s + at + 1, {{signal, value_at(at)}}});
  recorder.add(host, {seconds - 0.0009765625, seconds + 0.0009765625}, reply);
}

TEST(HostClock, KeepsItsBestBoundsThroughSlowExchangesAndFollowsAJump) {
  HostClock clock;
  clock.add_exchange(0, 500.001, 0.002);
  clock.add_exchange(3, 503.001, 4.5);
  EXPECT_NEAR(clock.offset_s().value_or(0), 500, 0.002);
  clock.add_exchange(6, 906.001, 6.002);
  EXPECT_NEAR(clock.offset_s().value_or(0), 900, 0.002);
}

TEST(MonitorRecorder, PutsSkewedHostsOnOneClockAndNamesTheWorst) {
  MonitorRecorder recorder{monitored_hosts(2), Seconds{1}};
  report_seconds(recorder, 0, 0, 10, Signal::drops, [](int at) { return at == 4 ? 10.0 : 0.0; });
  report_seconds(recorder, 1, -77, 10, Signal::drops, [](int at) { return at == 4 ? 30.0 : 0.0; });
  const MonitorLog log = recorder.log(0, 10, nullptr);

  const SignalSeries& drops = log.series.at(0);
  EXPECT_THAT(std::vector(drops.mean.begin() + 3, drops.mean.begin() + 6),
              testing::ElementsAre(0, 20, 0));
  EXPECT_EQ(drops.worst[4], 30);
  EXPECT_THAT(std::vector(drops.worst_host.begin() + 3, drops.worst_host.begin() + 6),
              testing::ElementsAre(-1, 1, -1));
  EXPECT_THAT(log.host_totals("drops"), testing::ElementsAre(10, 30));
  EXPECT_EQ(log.clocks.value_or(ClockCorrection{}).offset_s, -77);
}

TEST(MonitorRecorder, NamesTheOnlyHostThatHasASignal) {
  MonitorRecorder recorder{monitored_hosts(3), Seconds{1}};
  report_seconds(recorder, 2, 0, 10, Signal::drops, [](int at) { return at == 4 ? 30.0 : 0.0; });

  EXPECT_EQ(recorder.log(0, 10, nullptr).series.at(0).worst_host.at(4), 2);
}

TEST(MonitorRecorder, ALostHostIsUnknownAndPullsNothingDown) {
  MonitorRecorder recorder{monitored_hosts(2), Seconds{1}};
  report_seconds(recorder, 0, 0, 8, Signal::sent_bytes, [](int) { return 100.0; });
  report_seconds(recorder, 1, 0, 3, Signal::sent_bytes, [](int) { return 100.0; });
  recorder.give_up_on(1);
  const MonitorLog log = recorder.log(0, 9.5, nullptr);

  EXPECT_EQ(log.series.at(0).mean[6], 100);
  EXPECT_EQ(log.series.at(0).mean[9], std::nullopt);
  EXPECT_THAT(log.host_totals("sent_bytes"), testing::ElementsAre(800, std::nullopt));
  EXPECT_THAT(log.silent_hosts, testing::ElementsAre("gpu1"));
}

TEST(MonitorRecorder, AProbeThatIsNeverAnsweredIsNoLossyPath) {
  MonitorRecorder recorder{monitored_hosts(2), Seconds{1}};
  recorder.add(0, {5, 5},
               {.clock_s = 5, .samples = {{1, 2, {{Signal::lost_probes_percent, 100}}, 0}}});
  const MonitorLog log = recorder.log(0, 5, nullptr);

  EXPECT_TRUE(log.series.empty());
  EXPECT_EQ(log.round_trips.at(0).lost, std::nullopt);
  EXPECT_THAT(log.warnings.at(0), testing::HasSubstr("allow UDP"));
}

TEST(MonitorRecorder, OnlyPowerThatSwingsTogetherIsASwing) {
  const auto swing_w = [](int lag_s) {
    MonitorRecorder recorder{monitored_hosts(2), Seconds{1}};
    const auto power_w = [](int at) { return at % 2 == 0 ? 5000.0 : 2000.0; };
    report_seconds(recorder, 0, 0, 60, Signal::gpu_power_w, power_w);
    // Its last ten seconds are missing.
    report_seconds(recorder, 1, 0, 50, Signal::gpu_power_w,
                   [&](int at) { return power_w(at + lag_s); });
    return recorder.log(0, 60, nullptr).power.value_or(PowerSwing{.swing_w = -1}).swing_w;
  };
  EXPECT_EQ(swing_w(0), 6000);
  EXPECT_EQ(swing_w(1), 0);
}

TEST(StepEnds, BufferedLinesArePlacedByTheirOwnStampsOrNotAtAll) {
  StepLog log = test::steady_log(1, 4);
  const std::vector<double> in_bursts{52, 52, 54, 54};
  EXPECT_TRUE(step_end_times(log, in_bursts).empty());
  test::add_clock(log);
  EXPECT_THAT(step_end_times(log, in_bursts), testing::ElementsAre(51, 52, 53, 54));
}

TEST(MonitorRecorder, AThousandHostsForAnHourARunStaySmall) {
  constexpr int hour_s = 3600;
  MonitorRecorder recorder{monitored_hosts(1024), Seconds{0.25}};
  std::mt19937 random{1};
  for (std::size_t host = 0; host < 1024; ++host) {
    MonitorReply reply{.clock_s = hour_s};
    // Each host reports its own stretch, which fills every bin in a thousandth of the time.
    for (double at_s = static_cast<double>(host) * 3.5; reply.samples.size() < 4; ++at_s) {
      MonitorSample& sample = reply.samples.emplace_back(MonitorSample{at_s, at_s + 1});
      for (int signal = 0; signal <= static_cast<int>(Signal::gpus_throttled); ++signal)
        sample.values[static_cast<Signal>(signal)] = static_cast<double>(random());
    }
    recorder.add(host, {hour_s, hour_s}, reply);
  }
  job::JobResult job{.run = {.log = test::steady_log(2, hour_s / 2)}, .arrivals = {"gpu0", {}}};
  job.run.log.records[900].step_time_s = 3;
  for (int at_s = 2; at_s <= hour_s; at_s += 2) job.arrivals.at_s.push_back(at_s);
  MonitorLog log = recorder.log(0, hour_s, &job);
  EXPECT_LT(to_text(log).size(), 1'500'000);

  Evidence evidence = test::steady_runs({}, {});
  evidence.plan.baseline = Placement{.name = baseline_name};
  for (const std::string& side : {baseline_name, candidate_name, baseline_name, candidate_name}) {
    test::add_run(evidence, side, job.run.log);
    log.stage = "job";
    log.placement = side;
    log.repetition = evidence.runs.back().repetition;
    evidence.monitors.push_back(log);
  }
  const std::string page = to_html(report::pilot_document(evidence, report::judge_pilot(evidence)));
  EXPECT_THAT(page, testing::HasSubstr("which has its slowest step"));
  EXPECT_LT(page.size(), 2'000'000);
  RecordProperty("log_bytes", std::to_string(to_text(log).size()));
  RecordProperty("page_bytes", std::to_string(page.size()));
}

}  // namespace
}  // namespace shakedown::monitor

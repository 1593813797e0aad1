#include "stages/monitor/timeline/coincidence.h"

#include <random>

#include "support/support.h"
#include "verdict/made_runs.h"

namespace shakedown::monitor {
namespace {

// Each value keeps the share `memory` of the one before.
std::vector<double> wandering_values(std::mt19937& random, int count, double memory) {
  std::normal_distribution<double> noise;
  std::vector<double> values{noise(random)};
  while (std::ssize(values) < count)
    values.push_back(memory * values.back() + std::sqrt(1 - memory * memory) * noise(random));
  return values;
}

// Steps take 1 s, or 2 s where `is_slow`. A signal has one value for each step.
void add_monitored_run(Evidence& evidence, const std::vector<bool>& is_slow,
                       const std::map<std::string, std::vector<double>>& signals) {
  StepLog steps = test::steady_log(1, static_cast<int>(is_slow.size()));
  MonitorLog log{.stage = "job", .placement = candidate_name, .bin_s = 1, .hosts = {"a1", "b7"}};
  for (std::size_t i = 0; i < is_slow.size(); ++i) {
    steps.records[i].step_time_s = is_slow[i] ? 2 : 1;
    log.step_ends_s.push_back(log.duration_s += steps.records[i].step_time_s);
  }
  for (const auto& [name, values] : signals) {
    SignalSeries& series = log.series.emplace_back(SignalSeries{name});
    for (std::size_t i = 0; i < is_slow.size(); ++i)
      series.worst.insert(series.worst.end(), is_slow[i] ? 2 : 1, values[i]);
    series.mean = series.worst;
    series.worst_host.assign(series.worst.size(), 1);
  }
  test::add_run(evidence, candidate_name, steps);
  log.repetition = evidence.runs.back().repetition;
  evidence.monitors.push_back(std::move(log));
}

// Slow steps and five signals all come in long spells. `tie` is how far drops rise in slow steps.
SlowSteps pilot_with_spells(std::mt19937& random, double memory, double tie) {
  constexpr int steps = 60;
  Evidence evidence;
  for (int run = 0; run < 3; ++run) {
    const std::vector<double> strain = wandering_values(random, steps, memory);
    std::vector<double> sorted = strain;
    std::ranges::sort(sorted);
    std::map<std::string, std::vector<double>> signals;
    for (const char* name : {"drops", "sent_bytes", "efa_drops", "ib_waits", "gpu_busy_percent"})
      signals[name] = wandering_values(random, steps, memory);
    std::vector<bool> is_slow;
    for (std::size_t i = 0; i < strain.size(); ++i) {
      is_slow.push_back(strain[i] > nearest_rank(sorted, 90));
      signals["drops"][i] += is_slow[i] ? tie : 0;
    }
    add_monitored_run(evidence, is_slow, signals);
  }
  return explain_slow_steps(evidence).at(0);
}

TEST(Coincidence, UnrelatedSpellsRarelyRaiseAnAlarm) {
  std::mt19937 random{5};
  for (const double memory : {0.0, 0.9, 0.99}) {
    int alarms = 0;
    for (int trial = 0; trial < 500; ++trial)
      alarms += pilot_with_spells(random, memory, 0).coincidences.empty() ? 0 : 1;
    // 5 are due at 1%, and more than 11 come once in 200 seeds.
    EXPECT_LE(alarms, 11) << memory;
    RecordProperty("alarms_" + std::to_string(memory), alarms);
  }
}

TEST(Coincidence, ASignalThatRisesInSlowStepsIsFoundAmongSpells) {
  std::mt19937 random{6};
  int found = 0;
  for (int trial = 0; trial < 100; ++trial) {
    const SlowSteps side = pilot_with_spells(random, 0.9, 3);
    found += std::ranges::count(side.coincidences, "drops", &Coincidence::signal) > 0 ? 1 : 0;
  }
  EXPECT_GE(found, 90);
  RecordProperty("found", found);
}

Evidence runs_with_drops_in_step_5(int runs) {
  Evidence evidence;
  std::vector<bool> is_slow(20);
  std::vector<double> drops(20);
  is_slow[4] = true;
  drops[4] = 50;
  for (int run = 0; run < runs; ++run) add_monitored_run(evidence, is_slow, {{"drops", drops}});
  return evidence;
}

TEST(Coincidence, NamesTheStepsAndTheHost) {
  const Coincidence found =
      explain_slow_steps(runs_with_drops_in_step_5(3)).at(0).coincidences.at(0);
  EXPECT_EQ(found.step_count, 3);
  EXPECT_EQ(found.steps.at(0).step, 5);
  EXPECT_EQ(found.host, "b7");
  EXPECT_EQ(found.in_slow_steps, 50);
  EXPECT_EQ(found.in_other_steps, 0);
}

TEST(Coincidence, OnePerfectMatchInAShortRunIsTooLittleToTell) {
  EXPECT_EQ(explain_slow_steps(runs_with_drops_in_step_5(1)).at(0).state, SlowStepsState::too_few);
}

TEST(Coincidence, StepsWithoutTimesAreUnknownRatherThanNoneSlow) {
  Evidence evidence = runs_with_drops_in_step_5(1);
  evidence.monitors[0].step_ends_s.clear();
  const SlowSteps side = explain_slow_steps(evidence).at(0);
  EXPECT_EQ(side.state, SlowStepsState::unknown);
  EXPECT_EQ(side.slow_records, std::nullopt);
}

TEST(Coincidence, TheLogOfAnAttemptThatWasCutShortDoesNotCount) {
  Evidence evidence = runs_with_drops_in_step_5(3);
  evidence.runs.pop_back();
  EXPECT_EQ(explain_slow_steps(evidence).at(0).timed_records, 40);
}

}  // namespace
}  // namespace shakedown::monitor

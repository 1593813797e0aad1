#include "stages/monitor/timeline/coincidence.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <random>

#include "records/signals.h"
#include "stages/monitor/timeline/timeline.h"

namespace shakedown::monitor {
namespace {

// One run, cut into stretches of equally many steps.
struct ShiftSeries {
  // How many of each stretch's steps are slow.
  std::vector<int> slow;
  std::vector<std::optional<double>> signal;
};

struct ShiftTest {
  double p_value = 1;
  // What a perfect match would have got: few steps allow few shifts.
  double least_p_value = 1;
};

constexpr int most_shift_draws = 50'000;
// With this many matches by chance, more draws would change no finding.
constexpr int enough_chance_matches = 50;

// From -0.5 to 0.5. Ties share a rank, and what is unknown sits in the middle.
std::vector<double> centred_ranks(const std::vector<std::optional<double>>& values) {
  std::vector<double> sorted;
  for (const std::optional<double>& value : values) {
    if (value) sorted.push_back(*value);
  }
  std::ranges::sort(sorted);
  std::vector<double> ranks;
  for (const std::optional<double>& value : values) {
    if (!value) {
      ranks.push_back(0);
      continue;
    }
    const auto [first, last] = std::equal_range(sorted.begin(), sorted.end(), *value);
    const auto below_less_above = (first - sorted.begin()) - (sorted.end() - last);
    ranks.push_back(static_cast<double>(below_less_above) / 2 / static_cast<double>(sorted.size()));
  }
  return ranks;
}

// The sum of the signal's ranks over the slow steps, for each shift. Empty if all are the same.
std::vector<double> rank_sums_by_shift(const ShiftSeries& run) {
  const std::vector<double> forwards = centred_ranks(run.signal);
  // Forwards and backwards make a ring with no seam. With a seam, two series that merely drift
  // would match best as they lie, since the extremes of both tend to be at the ends.
  std::vector<double> ring = forwards;
  ring.insert(ring.end(), forwards.rbegin(), forwards.rend());
  std::vector<double> sums(ring.size());
  ring.insert(ring.end(), forwards.begin(), forwards.end());
  for (std::size_t i = 0; i < forwards.size(); ++i) {
    if (run.slow[i] == 0) continue;
    for (std::size_t shift = 0; shift < sums.size(); ++shift)
      sums[shift] += run.slow[i] * ring[i + shift];
  }
  if (std::ranges::all_of(sums, [](double sum) { return sum == 0; })) sums.clear();
  return sums;
}

// The chance that the signal would rank this high in the slow steps if it had nothing to do with
// them. Each run's signal is shifted against its steps by a random amount, which keeps the
// bursts and drifts of both. Nothing if the signal varies in no run that has slow steps.
std::optional<ShiftTest> test_by_shifts(const std::vector<ShiftSeries>& runs) {
  std::vector<std::vector<double>> tables;
  double observed = 0;
  ShiftTest test;
  for (const ShiftSeries& run : runs) {
    std::vector<double> sums = rank_sums_by_shift(run);
    if (sums.empty()) continue;
    observed += sums.front();
    test.least_p_value /= static_cast<double>(run.slow.size());
    tables.push_back(std::move(sums));
  }
  if (tables.empty()) return std::nullopt;
  // The same records must always give the same report.
  std::seed_seq seed{tables.size()};
  std::mt19937_64 random{seed};
  int draws = 0;
  int matches = 0;
  for (; draws < most_shift_draws && matches < enough_chance_matches; ++draws) {
    double sum = 0;
    for (const std::vector<double>& sums : tables) sum += sums[random() % sums.size()];
    matches += sum >= observed - 1e-9 ? 1 : 0;
  }
  test.p_value = std::max(test.least_p_value, (matches + 1.0) / (draws + 1.0));
  return test;
}

// A run has no more bins than this, so finer stretches would only cost time.
constexpr std::size_t most_stretches_of_a_run = 2000;
constexpr std::size_t most_steps_mentioned = 20;

struct TimedRun {
  const MonitorLog* log;
  std::vector<TimedStep> steps;

  StepMention mention(const TimedStep& step) const {
    return {log->repetition.value_or(1), step.step, step.time_s};
  }
};

// One signal, in each of a placement's runs that has it.
struct SignalRuns {
  const SignalKind* kind = nullptr;
  std::vector<std::pair<const TimedRun*, const SignalSeries*>> runs;

  double sign() const { return kind->worse == SignalKind::Worse::lower ? -1 : 1; }
};

struct TestedSignal {
  std::size_t side;
  SignalRuns signal;
  ShiftTest test;
};

std::vector<StepMention> slowest_mentions(std::vector<StepMention> steps) {
  std::ranges::stable_sort(steps, std::greater{}, &StepMention::time_s);
  steps.resize(std::min(steps.size(), most_steps_mentioned));
  return steps;
}

std::map<SignalKey, SignalRuns> testable_signals(const std::vector<TimedRun>& runs) {
  std::map<SignalKey, SignalRuns> by_name;
  for (const TimedRun& run : runs) {
    for (const SignalSeries& series : run.log->series) {
      const SignalKind* kind = find_signal(series.signal);
      if (kind == nullptr || kind->worse == SignalKind::Worse::neither) continue;
      SignalRuns& signal = by_name[{kind->signal, series.path}];
      signal.kind = kind;
      signal.runs.emplace_back(&run, &series);
    }
  }
  return by_name;
}

std::optional<ShiftTest> test_signal(const SignalRuns& signal) {
  std::vector<ShiftSeries> all;
  for (const auto& [run, series] : signal.runs) {
    const std::vector<TimedStep>& steps = run->steps;
    const std::size_t length = (steps.size() - 1) / most_stretches_of_a_run + 1;
    ShiftSeries& stretches = all.emplace_back();
    for (std::size_t first = 0; first < steps.size(); first += length) {
      const std::size_t end = std::min(first + length, steps.size());
      int& slow = stretches.slow.emplace_back(0);
      for (std::size_t i = first; i < end; ++i) slow += steps[i].is_slow ? 1 : 0;
      const auto level =
          level_during(*series, run->log->bin_s, steps[first].from_s, steps[end - 1].to_s, 0.5);
      stretches.signal.push_back(level ? std::optional(signal.sign() * level->worst)
                                       : std::nullopt);
    }
  }
  return test_by_shifts(all);
}

// Nothing if no slow step stands out from the ordinary ones, however consistent a small rise is.
std::optional<Coincidence> describe_coincidence(const SignalRuns& signal, double p_value) {
  Coincidence found{.signal = signal.kind->name,
                    .path = signal.runs.front().second->path,
                    .unit = signal.kind->unit_name(),
                    .p_value = p_value};
  double slow_count = 0;
  double other_count = 0;
  std::map<std::string, std::size_t> times_worst;
  for (const auto& [run, series] : signal.runs) {
    std::vector<std::pair<const TimedStep*, SignalLevel>> slow;
    std::vector<double> others;
    for (const TimedStep& step : run->steps) {
      const auto level = level_during(*series, run->log->bin_s, step.from_s, step.to_s, 0.5);
      if (!level) continue;
      if (step.is_slow) slow.emplace_back(&step, *level);
      if (!step.is_slow) others.push_back(signal.sign() * level->worst);
      double& mean = step.is_slow ? found.in_slow_steps : found.in_other_steps;
      mean += (level->worst - mean) / ++(step.is_slow ? slow_count : other_count);
    }
    std::ranges::sort(others);
    for (const auto& [step, level] : slow) {
      if (others.empty() || signal.sign() * level.worst <= nearest_rank(others, 90)) continue;
      found.steps.push_back(run->mention(*step));
      const auto host = static_cast<std::size_t>(level.host);
      if (host < run->log->hosts.size()) ++times_worst[run->log->hosts[host]];
    }
  }
  found.step_count = found.steps.size();
  found.steps = slowest_mentions(std::move(found.steps));
  for (const auto& [host, times] : times_worst) {
    // Some host is always the worst, so once or twice says nothing.
    if (times >= 3 && 3 * times > 2 * found.step_count) found.host = host;
  }
  return found.step_count > 0 ? std::optional(found) : std::nullopt;
}

SlowSteps count_slow_steps(const std::string& placement, const std::vector<TimedRun>& runs) {
  SlowSteps side{.placement = placement};
  if (runs.empty()) return side;
  for (const TimedRun& run : runs) {
    side.timed_records += run.steps.size();
    for (const TimedStep& step : run.steps) {
      if (step.is_slow) side.slowest.push_back(run.mention(step));
    }
  }
  side.slow_records = side.slowest.size();
  side.slowest = slowest_mentions(std::move(side.slowest));
  if (side.slowest.empty()) {
    side.state = SlowStepsState::none;
  } else if (!testable_signals(runs).empty()) {
    side.state = SlowStepsState::unexplained;
  }
  return side;
}

// Holm's adjustment: for each test, the chance of a p-value so small among all of them.
std::vector<double> adjust_for_many(const std::vector<TestedSignal>& tested) {
  std::vector<std::size_t> order(tested.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return tested[i].test.p_value; });
  std::vector<double> adjusted(tested.size());
  auto rivals = static_cast<double>(tested.size());
  double so_far = 0;
  for (const std::size_t i : order)
    adjusted[i] = so_far = std::clamp(rivals-- * tested[i].test.p_value, so_far, 1.0);
  return adjusted;
}

// The placements' tests are one family.
void draw_conclusions(const std::vector<TestedSignal>& tested, std::vector<SlowSteps>& sides) {
  const std::vector<double> p_values = adjust_for_many(tested);
  std::vector<bool> could_tell(sides.size());
  for (std::size_t i = 0; i < tested.size(); ++i) {
    const auto& [side, signal, test] = tested[i];
    ++sides[side].signals_tested;
    if (test.least_p_value * static_cast<double>(tested.size()) <= coincidence_false_alarms)
      could_tell[side] = true;
    if (p_values[i] > coincidence_false_alarms) continue;
    if (auto found = describe_coincidence(signal, p_values[i]))
      sides[side].coincidences.push_back(std::move(*found));
  }
  for (std::size_t i = 0; i < sides.size(); ++i) {
    SlowSteps& side = sides[i];
    std::ranges::stable_sort(side.coincidences, std::greater{}, &Coincidence::step_count);
    if (side.signals_tested > 0 && !could_tell[i]) side.state = SlowStepsState::too_few;
    if (!side.coincidences.empty()) side.state = SlowStepsState::coincide;
  }
}

}  // namespace

std::vector<SlowSteps> explain_slow_steps(const Evidence& evidence) {
  std::map<std::string, std::vector<TimedRun>> runs_by_side;
  for (const JobRun& run : evidence.runs) runs_by_side[run.placement];
  for (const MonitorLog& log : evidence.monitors) {
    TimedRun run{&log, timed_steps(evidence, log)};
    if (log.placement && !run.steps.empty()) runs_by_side[*log.placement].push_back(std::move(run));
  }
  std::vector<SlowSteps> sides;
  std::vector<TestedSignal> tested;
  for (const auto& [placement, runs] : runs_by_side) {
    for (const auto& [key, signal] : testable_signals(runs)) {
      if (const auto test = test_signal(signal)) tested.push_back({sides.size(), signal, *test});
    }
    sides.push_back(count_slow_steps(placement, runs));
  }
  draw_conclusions(tested, sides);
  return sides;
}

}  // namespace shakedown::monitor

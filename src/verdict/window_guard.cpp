#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "core/distribution.h"
#include "core/interval.h"
#include "job/laps.h"
#include "verdict/rules.h"

namespace shakedown::verdict {
namespace {

constexpr const char* run_the_same_steps =
    "Run both sides over the same steps, with the same checkpoints and evaluations.";

struct RunCourse {
  const Stretch* run = nullptr;
  job::Lap window;
  // All after the warm-up.
  job::Lap whole;
  std::vector<job::Pause> pauses;

  // Of the pauses from `begin` to `end`, counted from the shortest.
  double paused_s(std::size_t begin, std::size_t end) const {
    double total_s = 0;
    for (std::size_t index = begin; index < std::min(end, pauses.size()); ++index) {
      total_s += pauses[index].time_s;
    }
    return total_s;
  }
  double paused_s() const { return paused_s(0, pauses.size()); }
  // What its throughput is multiplied by, had the window been that much shorter.
  double gain_without(double time_s) const {
    return time_s < window.time_s ? window.time_s / (window.time_s - time_s) : 1;
  }
  double steps_cut() const { return whole.steps - window.steps; }
  // How much longer the steps that were cut off took than as many in the window.
  double lost_outside_s() const {
    return window.steps > 0 ? whole.time_s - whole.steps * window.time_s / window.steps : 0;
  }
};

using SideCourses = std::vector<RunCourse>;
// Gives the factor by which a run's throughput would differ in other windows.
using Reweighing = std::function<double(const RunCourse&)>;

template <typename Figure>
double usual_figure(const SideCourses& side, const Figure& figure) {
  std::vector<double> figures;
  for (const RunCourse& course : side) {
    if (course.run->is_sound()) figures.push_back(static_cast<double>(figure(course)));
  }
  return median_of(figures).value_or(0);
}

std::size_t usual_pause_count(const SideCourses& side) {
  return static_cast<std::size_t>(
      usual_figure(side, [](const RunCourse& course) { return course.pauses.size(); }));
}

// Stalls come at any step; checkpoints and evaluations come at the same ones in every run.
bool pauses_are_planned(const SideCourses& side) {
  std::set<std::set<std::int64_t>> plans;
  for (const RunCourse& course : side) {
    std::set<std::int64_t> steps;
    for (const job::Pause& pause : course.pauses) steps.insert(pause.step);
    plans.insert(steps);
  }
  return plans.size() == 1 && side.size() > 1;
}

std::vector<double> reweighed_rates(const SideSummary& summary, const SideCourses& side,
                                    const Reweighing& factor) {
  std::vector<double> rates;
  for (std::size_t index = 0; index < summary.runs.size(); ++index) {
    const std::optional<double>& rate = summary.runs[index].throughput_per_s;
    const RunCourse& course = side[index * side.size() / summary.runs.size()];
    if (rate) rates.push_back(*rate * (factor ? factor(course) : 1));
  }
  return rates;
}

struct WindowGuard {
  const Verdict& verdict;
  const SideSummary& baseline_summary;
  const Estimate& measured;
  Findings& findings;
  bool same_steps;
  SideCourses baseline;
  SideCourses candidate;

  // A much slower side takes far fewer steps in the same time, and that is a finding in itself.
  void weigh_lengths() const {
    const auto steps = [](const RunCourse& course) {
      const std::vector<StepRecord>& records = course.run->run->log.records;
      return course.whole.steps + job::lap_over(records, 0, course.run->warmup, false).steps;
    };
    const auto time = [](const RunCourse& course) { return course.whole.time_s; };
    const auto is_dwarfed = [&](const SideCourses& side, const SideCourses& other) {
      return usual_figure(side, steps) > 0 &&
             20 * usual_figure(side, steps) < usual_figure(other, steps) &&
             2 * usual_figure(side, time) < usual_figure(other, time);
    };
    if (!is_dwarfed(baseline, candidate) && !is_dwarfed(candidate, baseline)) return;
    findings.add(Effect::bars_thresholds,
                 {ReasonCode::not_comparable,
                  fmt::format("The baseline's runs have {:.0f} steps and the candidate's {:.0f}. "
                              "Runs under a twentieth as long as the others meet too little of "
                              "what those meet.",
                              usual_figure(baseline, steps), usual_figure(candidate, steps))},
                 run_the_same_steps);
  }

  // At other steps even equally many pauses may be of other kinds, so the baseline's count for no
  // more time than the candidate's.
  void weigh_baseline_pauses() const {
    const std::size_t matched = usual_pause_count(candidate);
    const double matched_s =
        usual_figure(candidate, [](const RunCourse& course) { return course.paused_s(); });
    const Reweighing without_unmatched = [&](const RunCourse& course) {
      const double kept_s = course.paused_s(0, matched);
      return course.gain_without(course.paused_s() -
                                 (same_steps ? kept_s : std::min(kept_s, matched_s)));
    };
    doubt(Outcome::accept, without_unmatched, {},
          pause_counts() + " Without those that the candidate's do not match");
  }

  // Over the same steps, pauses that the baseline lacks altogether are slow checkpoints or stalls.
  // Elsewhere a window may hold one checkpoint and one evaluation more, by where it starts.
  void weigh_candidate_pauses() const {
    const std::size_t matched = usual_pause_count(baseline);
    if (same_steps && (matched == 0 || !pauses_are_planned(candidate))) return;
    const Reweighing without_unmatched = [&](const RunCourse& course) {
      const std::size_t count = course.pauses.size();
      const std::size_t excess = count - std::min(count, matched);
      return course.gain_without(
          same_steps ? course.paused_s(0, excess)
                     : course.paused_s(count - std::min<std::size_t>(excess, 2), count));
    };
    doubt(Outcome::reject, {}, without_unmatched,
          pause_counts() + " Without those that the baseline's do not match");
  }

  // What was cut off may hold one pause as long as the baseline's, and what the baseline lost
  // there.
  void weigh_what_was_cut() const {
    double longest_s = 0;
    job::Lap lost;
    for (const RunCourse& course : baseline) {
      if (!course.pauses.empty()) longest_s = std::max(longest_s, course.pauses.back().time_s);
      lost.steps += course.steps_cut();
      lost.time_s += course.lost_outside_s();
    }
    const double usual_loss_s = std::max(lost.time_s, 0.0) / std::max(lost.steps, 1.0);
    const Reweighing with_the_rest = [&](const RunCourse& course) {
      const double lost_s = course.lost_outside_s() - longest_s - usual_loss_s * course.steps_cut();
      return lost_s > 0 && lost_s < course.whole.time_s ? 1 - lost_s / course.whole.time_s : 1;
    };
    doubt(Outcome::accept, {}, with_the_rest,
          "The candidate is slower in the steps that were left out for equal windows. With "
          "them");
  }

  void weigh_p95_of_what_was_cut() const {
    const double limit = verdict.policy.max_p95_ratio;
    if (!verdict.p95_ratio || verdict.p95_ratio->value > limit) return;
    const auto whole_p95_s = [](const RunCourse& course) {
      const std::vector<StepRecord>& records = course.run->run->log.records;
      std::vector<double> times_s;
      for (std::size_t index = course.run->warmup; index < records.size(); ++index) {
        times_s.push_back(records[index].step_time_s);
      }
      return distribution_of(times_s).value_or(Distribution{}).p95.value_or(0);
    };
    if (usual_figure(candidate, std::mem_fn(&RunCourse::steps_cut)) == 0) return;
    const double ratio = usual_figure(candidate, whole_p95_s) / usual_figure(baseline, whole_p95_s);
    if (!(ratio > limit)) return;
    findings.add(Effect::bars_accept,
                 {ReasonCode::not_comparable,
                  fmt::format("With the steps that were left out for equal windows, the "
                              "candidate's p95 step time is {:.1f}% of the baseline's.",
                              100 * ratio)},
                 run_the_same_steps);
  }

  std::string pause_counts() const {
    return fmt::format(
        "Pauses, as for checkpoints or evaluations: {} in the baseline's windows and {} in the "
        "candidate's.",
        usual_pause_count(baseline), usual_pause_count(candidate));
  }

  // Bars an accept, or else a reject, that would not hold with the runs reweighed.
  void doubt(Outcome outcome, const Reweighing& of_baseline, const Reweighing& of_candidate,
             const std::string& how) const {
    const std::optional<Estimate> other = estimate_ratio(
        reweighed_rates(baseline_summary, baseline, of_baseline),
        reweighed_rates(verdict.candidate, candidate, of_candidate), verdict.confidence);
    if (!other) return;
    const bool of_accept = outcome == Outcome::accept;
    const double limit = verdict.policy.min_throughput_ratio * (1 - 1e-9);
    const auto effect = [&](std::optional<double> passing, std::optional<double> failing) {
      if (!of_accept) std::swap(passing, failing);
      if (!(passing && failing && *passing >= limit && *failing < limit)) return Effect::none;
      return of_accept ? Effect::bars_accept : Effect::bars_thresholds;
    };
    const std::string text = fmt::format("{}, the throughput ratio is {:.3f}.", how, other->value);
    const auto bound = of_accept ? &Estimate::low : &Estimate::high;
    findings.all.push_back({{ReasonCode::not_comparable, text},
                            effect(measured.*bound, *other.*bound),
                            effect(measured.value, other->value),
                            run_the_same_steps});
  }
};

}  // namespace

void guard_windows(const std::vector<Stretch>& runs, Verdict& verdict, Findings& findings) {
  if (!verdict.baseline || !verdict.throughput_ratio) return;
  WindowGuard guard{verdict, *verdict.baseline, *verdict.throughput_ratio, findings,
                    cover_the_same_steps(runs)};
  const bool by_wall = verdict.candidate.runs.front().time_basis == TimeBasis::wall;
  for (const Stretch& run : runs) {
    const std::vector<StepRecord>& records = run.run->log.records;
    (run.is_baseline() ? guard.baseline : guard.candidate)
        .push_back({&run, job::lap_over(records, run.begin, run.end, by_wall),
                    job::lap_over(records, run.warmup, records.size(), by_wall),
                    job::pauses_in(records, run.begin, run.end, by_wall)});
  }
  guard.weigh_lengths();
  guard.weigh_baseline_pauses();
  guard.weigh_candidate_pauses();
  guard.weigh_what_was_cut();
  guard.weigh_p95_of_what_was_cut();
  const bool one_side_pauses =
      (usual_pause_count(guard.baseline) > 0) != (usual_pause_count(guard.candidate) > 0);
  if (one_side_pauses && !guard.same_steps)
    verdict.unchecked.emplace_back(unchecked::checkpoint_time);
}

}  // namespace shakedown::verdict

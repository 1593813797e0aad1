#include "tune/tune.h"

#include <algorithm>

#include "os/progress.h"
#include "pilot/stage.h"
#include "pilot/transport.h"
#include "stages/tuning/stage.h"
#include "tune/trials.h"
#include "verdict/comparability.h"
#include "verdict/judge.h"
#include "verdict/policy_names.h"

namespace shakedown::tune {
namespace {

using tuning::Conclusion;

// Among the frozen inputs, so that neither command goes on with the other's run.
const std::string search_input = "tune.search";

Conclusion search_on_hosts(const pilot::Setup& plain, const TuneOptions& options, Trials& trials) {
  const auto reading_of = [&](const tuning::Trial& wanted) {
    const tuning::Trial trial = trials.make(wanted);
    return TrialReading{trial.throughput_per_s, trial.duration};
  };
  SearchTerms terms{.first = reading_of({candidate_name}), .budget = options.budget};
  if (plain.placements.baseline) terms.first_of_baseline = reading_of({baseline_name});
  const Space space = space_of(plain, options, trials.diagnosis());
  for (const std::string& warning : delivery_warnings(plain.recipe.job.spec, space)) {
    os::progress::warn(warning);
  }
  terms.knobs = space.shapes();
  terms.screens_on_collectives = trials.collectives_can_show(space);
  const SearchResult found = search(terms, [&](const TrialRequest& request) {
    return reading_of({request.on_baseline ? baseline_name : candidate_name, request.phase,
                       request.on_collectives,
                       space.adjustment(request.choice, request.on_baseline)});
  });
  Conclusion conclusion{.ending = found.ending,
                        .baseline = space.adjustment(found.baseline, true),
                        .leader = space.adjustment(found.leader, false),
                        .gain = found.gain,
                        .untried = found.untried,
                        .basis = space.basis};
  if (conclusion.recommends()) conclusion.candidate = conclusion.leader;
  conclusion.is_final = !conclusion.recommends();
  return conclusion;
}

pilot::Setup setup_with(pilot::Setup setup, const Conclusion& conclusion) {
  if (conclusion.candidate.empty()) return setup;
  PilotPlan& plan = setup.plan;
  const std::vector<Difference> before = verdict::differing_variables(plan);
  setup.placements.candidate = adjusted(setup.placements.candidate, conclusion.candidate);
  plan.candidate = adjusted(plan.candidate, conclusion.candidate);
  if (plan.baseline && setup.placements.baseline) {
    setup.placements.baseline = adjusted(*setup.placements.baseline, conclusion.baseline);
    plan.baseline = adjusted(*plan.baseline, conclusion.baseline);
  }
  // The user listed these to be varied. What the logs show of the work is still compared.
  for (const Difference& difference : verdict::differing_variables(plan)) {
    if (!difference.allowed &&
        std::ranges::count(before, difference.setting, &Difference::setting) == 0) {
      plan.policy.allow.push_back(difference.setting);
    }
  }
  plan.warnings.push_back("the verdict holds only with what tune gave the candidate: " +
                          tuning::adjustment_text(conclusion.candidate));
  return setup;
}

// Short trials cannot show a failure that comes late, or a gain that fades.
Conclusion borne_out(Conclusion conclusion, const Evidence& evidence, bool trials_were_short,
                     Trials& trials) {
  const Verdict verdict = verdict::judge(evidence);
  const SideSummary& side = verdict.candidate;
  conclusion.is_final = true;
  if (std::ranges::any_of(side.runs, [](const RunSummary& run) { return !run.failures.empty(); })) {
    conclusion.ending = Ending::failed_in_full_run;
    conclusion.did_harm = true;
  } else if (trials_were_short) {
    const auto without = trials.make({candidate_name, Phase::control}).throughput_per_s;
    if (without && side.throughput_per_s < *without * (1 + least_gain) &&
        conclusion.ending == Ending::faster) {
      conclusion.ending = Ending::no_gain_in_full_run;
      conclusion.did_harm =
          verdict.verdict != Outcome::accept && side.throughput_per_s < *without * (1 - least_gain);
    }
  }
  return conclusion;
}

// What our own choice of settings spoiled must not count against the candidate.
std::optional<Gate> gate_for_harm(const Evidence& evidence) {
  const Conclusion conclusion = tuning::conclusion_in(evidence);
  if (!conclusion.did_harm) return std::nullopt;
  return Gate{"tune",
              "the full runs were made with " + tuning::adjustment_text(conclusion.candidate) +
                  ", which may have harmed them",
              "Tune again into a new folder, without that value or with a longer tune.measure."};
}

template <typename IsFinished, typename Work>
stage::Stage stage_of_trials(const IsFinished& is_finished, const Work& work) {
  return {
      .name = "tune",
      .is_finished =
          [=](const auto&, const Evidence& evidence) {
            return is_finished(tuning::conclusion_in(evidence));
          },
      .run = [=](const auto&, fleet::Fleet& fleet, RunDirectory& directory) -> std::optional<Gate> {
        try {
          return work(fleet, directory);
        } catch (const Gate& gate) {
          return gate;
        }
      },
      // Each trial has a count of its own.
      .watching = {.monitor = false, .traffic = false}};
}

RunDirectory open_tuning(pilot::Setup& setup, const os::Path& out, bool resume) {
  if (is_run_directory(out) && !(resume && read_frozen_inputs(out).contains(search_input))) {
    throw bad_input({out.string()}, "this folder already holds a run",
                    "choose another --out; --resume goes on with a run that tune began");
  }
  setup.frozen[search_input] = "on";
  return pilot::open_run(setup, out, resume);
}

}  // namespace

void run_tune(const pilot::Setup& plain, const TuneOptions& options, const os::Path& out,
              bool resume) {
  // The job's and the drill's stages refer to it, and so see what the search has found.
  pilot::Setup tuned = plain;
  RunDirectory directory = open_tuning(tuned, out, resume);
  const auto adopt = [&] {
    const Conclusion conclusion = tuning::conclusion_in(directory.evidence());
    if (conclusion.candidate.empty()) return;
    tuned = setup_with(tuned, conclusion);
    if (directory.evidence().runs.empty()) directory.replace_plan(tuned.plan, tuned.frozen);
  };
  adopt();

  const stage::Stage searching = stage_of_trials(
      [](const Conclusion& conclusion) { return conclusion.ending != Ending::unfinished; },
      [&](fleet::Fleet& fleet, RunDirectory&) -> std::optional<Gate> {
        if (auto gate = pilot::try_zones(plain, fleet, directory)) return gate;
        Trials trials{plain, options, fleet, directory};
        directory.add(search_on_hosts(plain, options, trials));
        adopt();
        return std::nullopt;
      });
  stage::Stage bearing_out = stage_of_trials(
      [](const Conclusion& conclusion) { return conclusion.is_final && !conclusion.did_harm; },
      [&](fleet::Fleet& fleet, RunDirectory&) -> std::optional<Gate> {
        const job::JobSpec& job = plain.recipe.job.spec;
        Trials trials{plain, options, fleet, directory};
        directory.add(borne_out(tuning::conclusion_in(directory.evidence()), directory.evidence(),
                                trial_window(job, options) != job.measure, trials));
        return gate_for_harm(directory.evidence());
      });
  bearing_out.gate_before = gate_for_harm;
  std::vector<stage::Stage> rungs = pilot::pilot_stages(tuned);
  const auto job =
      rungs.insert(std::ranges::find(rungs, "job", &stage::Stage::name), searching) + 1;
  rungs.insert(job + 1, bearing_out);
  pilot::climb(tuned, rungs, directory);
}

}  // namespace shakedown::tune

#include "tune/trials.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "job/laps.h"
#include "os/progress.h"
#include "pilot/stage.h"
#include "records/nccl_log.h"
#include "stages/traffic/traffic.h"
#include "stages/tuning/stage.h"
#include "verdict/judge.h"
#include "verdict/policy.h"

namespace shakedown::tune {
namespace {

using tuning::Conclusion;
using tuning::Trial;
using tuning::TrialResult;

constexpr Seconds least_patience{10};
constexpr std::int64_t collective_warmup_steps = 3;
constexpr Seconds collective_window{2};

// What the usual verdict makes of a run, alone or against `reference`.
Verdict verdict_on_trial(PilotPlan plan, const JobRun& run,
                         const std::optional<JobRun>& reference) {
  if (run.placement == baseline_name) plan.candidate = plan.baseline.value();
  plan.baseline = reference ? std::optional(plan.candidate) : std::nullopt;
  plan.policy.windows = 1;
  Evidence evidence{.plan = plan, .runs = {run}};
  evidence.runs[0].placement = candidate_name;
  if (reference) evidence.runs.emplace_back(*reference).placement = baseline_name;
  return verdict::judge(evidence);
}

std::optional<std::string> nccl_transport_of(const std::optional<JobRun>& run) {
  if (!run || !run->transport || run->transport->hosts.size() < 2) return std::nullopt;
  for (const HostTransport& host : run->transport->hosts) {
    if (host.transport != transport::unknown) return host.transport;
  }
  return std::nullopt;
}

// The step replay's own NCCL lines are not read, but its sweep ran on the same hosts.
std::optional<std::string> replay_transport_of(const Evidence& evidence, const Placement& side) {
  if (side.hosts.size() < 2) return std::nullopt;
  const auto sweep = std::ranges::find(evidence.sweeps, side.name, &CollectiveSweep::placement);
  if (sweep == evidence.sweeps.end() || !sweep->transport) return transport::unknown;
  return *sweep->transport == "tcp" ? transport::socket : *sweep->transport;
}

// Makes trials and records them. Those that the run directory holds are not made again, but told
// in their order.
class Trials {
 public:
  Trials(const pilot::Setup& setup, const TuneOptions& options, fleet::Fleet& fleet,
         RunDirectory& directory)
      : setup_(setup),
        options_(options),
        fleet_(fleet),
        directory_(directory),
        untold_(tuning::trials_in(directory.evidence())),
        recorded_(static_cast<int>(untold_.size())) {}

  // Of what `wanted` says, up to its result.
  Trial make(const Trial& wanted) {
    const auto told = std::ranges::find_if(untold_, [&](const Trial& old) {
      return old.placement == wanted.placement && old.phase == wanted.phase &&
             old.on_collectives == wanted.on_collectives && old.settings == wanted.settings;
    });
    if (told != untold_.end()) {
      Trial old = *told;
      untold_.erase(told);
      return old;
    }
    Trial trial = wanted;
    Placement side = adjusted(side_named(setup_, trial.placement), trial.settings);
    if (trial.on_collectives) side.env = stage::with_job_python(side.env, setup_.recipe.job.spec);
    const job::JobSpec spec = spec_for(trial);
    const job::JobResult result = run(spec, side, trial);
    weigh(spec, result, trial);
    directory_.add(tuning::TrialRecord{
        trial, trial.phase == Phase::first ? std::optional(result.run) : std::nullopt});
    os::progress::note(fmt::format(
        "tune: trial {} ({}), the {} with {}: {}", ++recorded_, tuning::purpose_of(trial.phase),
        side.name, tuning::adjustment_text(trial.settings),
        trial.why.value_or(format_number(trial.throughput_per_s.value_or(0)) + " a second")));
    return trial;
  }

  // These need each side's first trial.
  Diagnosis diagnosis() const {
    Evidence evidence = directory_.evidence();
    Diagnosis found;
    const auto* replay = std::get_if<collective::ReplaySpec>(&setup_.recipe.job.spec.work);
    for (const Placement& side : setup_.placements.sides()) {
      const std::optional<JobRun> run = first_run(side.name);
      if (run) evidence.runs.push_back(*run);
      (side.name == baseline_name ? found.baseline_transport : found.transport) =
          replay != nullptr && replay->backend == Backend::nccl
              ? replay_transport_of(evidence, side)
              : nccl_transport_of(run);
    }
    found.cause = verdict::find_cause(evidence, verdict::judge(evidence)).kind;
    return found;
  }

  bool collectives_can_show(const Space& space) const {
    static const RE2 read_by_nccl("(NCCL|OFI_NCCL|FI)_.*");
    static const RE2 read_by_mpi("(OMPI_MCA|UCX|FI)_.*");
    const std::optional<collective::ReplaySpec> replay = collectives_of_job();
    return replay && std::ranges::all_of(space.knobs, [&](const Knob& knob) {
             const tuning::Adjustment& value = knob.values.front();
             return !value.placeholders && std::ranges::all_of(value.env, [&](const auto& entry) {
               return RE2::FullMatch(entry.first,
                                     replay->backend == Backend::nccl ? read_by_nccl : read_by_mpi);
             });
           });
  }

 private:
  std::optional<JobRun> first_run(const std::string& placement) const {
    for (const auto& record : records_of<tuning::TrialRecord>(directory_.evidence())) {
      if (record.run && record.run->placement == placement) return *record.run;
    }
    return std::nullopt;
  }

  std::optional<collective::ReplaySpec> collectives_of_job() const {
    if (const auto* own = std::get_if<collective::ReplaySpec>(&setup_.recipe.job.spec.work)) {
      return collective::ReplaySpec{.calls = own->calls, .backend = own->backend};
    }
    const std::vector<CollectiveSweep>& sweeps = directory_.evidence().sweeps;
    const auto sweep = std::ranges::find(sweeps, candidate_name, &CollectiveSweep::placement);
    if (sweep == sweeps.end() || sweep->backend != Backend::nccl || sweep->failure ||
        sweep->missed_fabric || sweep->job.calls.empty()) {
      return std::nullopt;
    }
    collective::ReplaySpec replay{.backend = Backend::nccl};
    const int ranks = total_slots(setup_.placements.candidate.hosts);
    for (const JobCall& call : sweep->job.calls) {
      const auto operation =
          collective::operation_among(collective::swept_operations, call.collective);
      // The replay has one group, so it cannot stand for a job with several.
      if (!operation || call.ranks.value_or(ranks) != ranks) return std::nullopt;
      const double count = std::max(1.0, std::round(call.calls_per_step.value_or(1)));
      replay.calls.push_back({*operation, call.size_bytes, static_cast<int>(count)});
    }
    return replay;
  }

  job::JobSpec spec_for(const Trial& trial) const {
    job::JobSpec spec = setup_.recipe.job.spec;
    spec.trace.reset();
    if (trial.phase == Phase::control) return spec;
    spec.measure = trial_window(spec, options_);
    // A setting that hangs must not cost the long wait that is right for a job that nobody has
    // seen.
    const std::optional<JobRun> first = first_run(trial.placement);
    if (first) {
      const std::vector<StepRecord>& records = first->log.records;
      const Seconds stepping{job::lap_over(records, 0, records.size(), true).time_s};
      const Seconds whole{first->duration_s};
      const Seconds stall = least_patience + 2 * std::min(stepping, whole);
      spec.start_limit = std::min(spec.start_limit, least_patience + 3 * whole);
      spec.stall_limit = std::min(spec.stall_limit.value_or(stall), stall);
    }
    if (!trial.on_collectives) return spec;
    return {.work = collectives_of_job().value(),
            .scratch = spec.scratch,
            .warmup = collective_warmup_steps,
            .measure = collective_window,
            .start_limit = spec.start_limit,
            .stall_limit = spec.stall_limit};
  }

  job::JobResult run(const job::JobSpec& spec, const Placement& side, Trial& trial) {
    os::Path output;
    const auto outcome = pilot::run_unspoiled(setup_, fleet_, side, [&] {
      output = directory_.new_output_file("trial", recorded_ + 1);
      traffic::TrafficWatch traffic{fleet_, side.hosts};
      job::JobResult result =
          job::run_job(fleet_, spec, side, tuning::trial_repetitions_from + recorded_ + 1, output,
                       fmt::format("tune: trial {}, on the {}", recorded_ + 1, side.name));
      result.run.traffic = traffic.finish(setup_.recipe.cost.peers);
      result.run.hosts_exchanged_data = traffic.hosts_exchanged_data(result);
      return result;
    });
    if (const Gate* gate = std::get_if<Gate>(&outcome)) throw Gate(*gate);
    // A lost host says nothing about the setting.
    if (const auto gate = stage::gate_for_lost_hosts("tune", setup_, fleet_)) throw Gate(*gate);
    job::JobResult result = std::get<job::JobResult>(outcome);
    if (result.run.traffic) directory_.add(StageTraffic{"tune", *result.run.traffic});
    trial.output = output.lexically_relative(directory_.path()).string();
    trial.duration = Seconds{result.run.duration_s};
    if (trial.phase != Phase::first) return result;

    // What would stop a pilot stops the search before it is paid for.
    pilot::check_run_order(setup_, fleet_, side, output, result);
    if (const auto gate = pilot::gate_after_run("tune", setup_, result, output, directory_))
      throw Gate(*gate);
    return result;
  }

  void weigh(const job::JobSpec& spec, const job::JobResult& result, Trial& trial) const {
    const JobRun& run = result.run;
    const auto fail = [&](TrialResult how, const std::string& why) {
      trial.result = how;
      trial.why = why;
    };
    const bool has_reference = !trial.on_collectives && !trial.settings.empty();
    const std::optional<JobRun> first = has_reference ? first_run(trial.placement) : std::nullopt;
    const Verdict paired = verdict_on_trial(setup_.plan, run, first);
    if (const std::vector<Failure>& failures = paired.candidate.runs.at(0).failures;
        !failures.empty()) {
      return fail(named<TrialResult>(failures[0].kind).value_or(TrialResult::failed),
                  failures[0].text);
    }
    if (const auto gate = pilot::transport_gate(spec, setup_.placements.candidate, run))
      return fail(TrialResult::failed, run.transport.value().finding);
    if (result.unusable) return fail(TrialResult::failed, result.unusable->what());
    for (const Difference& difference : paired.differences) {
      if (difference.allowed) continue;
      return fail(TrialResult::other_work, fmt::format("it changes the {} from {} to {}",
                                                       replace_all(difference.setting, "_", " "),
                                                       difference.baseline, difference.candidate));
    }
    Environment values = trial.settings.placeholders.value_or(Environment{});
    values.insert(trial.settings.env.begin(), trial.settings.env.end());
    for (const auto& [name, value] : values) {
      // Another batch would have shown above, in a log that counts its work.
      const bool is_seen = paired.work_unit != WorkUnit::steps && contains(to_lower(name), "batch");
      if (!verdict::names_the_work(name) || is_seen) continue;
      return fail(TrialResult::other_work,
                  name + " may change the work, which the job's log does not show");
    }
    if (first && first->hosts_exchanged_data == true && run.hosts_exchanged_data == false)
      return fail(TrialResult::other_work, "with it the hosts exchange no data");
    trial.throughput_per_s = verdict_on_trial(setup_.plan, run, {}).candidate.throughput_per_s;
    if (!trial.throughput_per_s) return fail(TrialResult::failed, "no step was measured");
    trial.result = TrialResult::ran;
  }

  const pilot::Setup& setup_;
  const TuneOptions& options_;
  fleet::Fleet& fleet_;
  RunDirectory& directory_;
  // From an earlier start of this search.
  std::vector<tuning::Trial> untold_;
  int recorded_ = 0;
};

}  // namespace

job::Window trial_window(const job::JobSpec& job, const TuneOptions& options) {
  if (options.measure) return *options.measure;
  if (const auto* steps = std::get_if<std::int64_t>(&job.measure)) {
    return std::min(*steps, std::clamp<std::int64_t>(*steps / 5, 10, 200));
  }
  const Seconds time = std::get<Seconds>(job.measure);
  return std::min(time, std::clamp(time / 5, Seconds{2}, Seconds{180}));
}

Conclusion search_on_hosts(const pilot::Setup& plain, const TuneOptions& options,
                           fleet::Fleet& fleet, RunDirectory& directory) {
  Trials trials{plain, options, fleet, directory};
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

Conclusion borne_out(const pilot::Setup& plain, const TuneOptions& options, fleet::Fleet& fleet,
                     RunDirectory& directory) {
  Conclusion conclusion = tuning::conclusion_in(directory.evidence());
  const Verdict verdict = verdict::judge(directory.evidence());
  const SideSummary& side = verdict.candidate;
  conclusion.is_final = true;
  if (std::ranges::any_of(side.runs, [](const RunSummary& run) { return !run.failures.empty(); })) {
    conclusion.ending = Ending::failed_in_full_run;
    conclusion.did_harm = true;
  } else if (const job::JobSpec& job = plain.recipe.job.spec;
             trial_window(job, options) != job.measure) {
    Trials trials{plain, options, fleet, directory};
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

}  // namespace shakedown::tune

#pragma once

#include <string>
#include <vector>

#include "core/distribution.h"
#include "stage/stage.h"

// What `tune` keeps in a run directory. It lies here so that every report of that run can show it.
namespace shakedown::tuning {

// Among the frozen inputs, so that neither `tune` nor `pilot` goes on with the other's run.
inline const std::string search_input = "tune.search";
// So that a job whose files are named by {repetition} never meets a trial's in the verdict's runs.
constexpr int trial_repetitions_from = 1000;

// What is changed about one placement. An empty one stands for the recipe as it is.
struct Adjustment {
  Environment env;
  Sometimes<Environment> placeholders;
  // Another rank order.
  Sometimes<std::vector<std::string>> hosts;

  bool empty() const { return env.empty() && !placeholders && !hosts; }
  bool operator==(const Adjustment& other) const {
    const auto same = [](const auto& one, const auto& two) {
      return one.has_value() == two.has_value() && (!one || *one == *two);
    };
    return env == other.env && same(placeholders, other.placeholders) && same(hosts, other.hosts);
  }
};
SHAKEDOWN_FIELDS(Adjustment, env, placeholders, hosts)

// In their order. The control is one run of full length without the settings, after the verdict's.
SHAKEDOWN_ENUM(Phase, first, screen, race, trim, check, control)
SHAKEDOWN_ENUM(TrialResult, failed, ran, crash, hang, other_work)

struct Trial {
  std::string placement;
  Phase phase = Phase::first;
  // It ran the job's collectives alone, so its rate is not the job's.
  bool on_collectives = false;
  Adjustment settings;
  TrialResult result = TrialResult::failed;
  // Known exactly where it ran.
  std::optional<double> throughput_per_s;
  std::optional<std::string> why;
  Seconds duration{0};
  // Within the run directory.
  std::string output;
};
SHAKEDOWN_FIELDS(Trial, placement, phase, on_collectives, settings, result, throughput_per_s, why,
                 duration, output)

struct TrialRecord {
  static constexpr const char* record_type = "trial";
  Flat<Trial> trial;
  // Of a side's first trial, which the later ones are held against.
  Sometimes<JobRun> run;
};
SHAKEDOWN_FIELDS(TrialRecord, trial, run)

SHAKEDOWN_ENUM(Ending, unfinished, nothing_to_try, no_gain, faster, ends_failures, not_confirmed,
               failed_in_full_run, no_gain_in_full_run)

// A later one takes the place of an earlier one.
struct Conclusion {
  static constexpr const char* record_type = "tuning";
  Ending ending = Ending::unfinished;
  // What the verdict's runs are made with.
  Adjustment candidate;
  Adjustment baseline;
  // The best of the search, whether or not it passed its check.
  Adjustment leader;
  // The leader's throughput over that without it, from the check's trials alone.
  std::optional<Estimate> gain;
  // Settings that the budget left no time for.
  std::size_t untried = 0;
  // Why these settings were tried and no others.
  std::string basis;
  // The verdict's runs have borne it out, or overturned it.
  bool is_final = false;
  // They failed or were slower with it, so they say nothing of the candidate as it is.
  bool did_harm = false;

  bool recommends() const { return ending == Ending::faster || ending == Ending::ends_failures; }
};
SHAKEDOWN_FIELDS(Conclusion, ending, candidate, baseline, leader, gain, untried, basis, is_final,
                 did_harm)

// It only reports. The search runs the whole job, and so belongs to `tune`.
stage::Stage tuning_stage();

constexpr const char* section_title = "Tuning";

std::vector<Trial> trials_in(const Evidence& evidence);
// An unfinished one where the search has not ended.
Conclusion conclusion_in(const Evidence& evidence);

// "comparing the best".
std::string purpose_of(Phase phase);
// "NCCL_ALGO=Tree {bucket}=100".
std::string adjustment_text(const Adjustment& adjustment);
// The result in a sentence or two.
std::string finding_text(const Conclusion& conclusion);
// What to paste where, and what else a reader of the finding must know.
Blocks advice_blocks(const Evidence& evidence);

}  // namespace shakedown::tuning

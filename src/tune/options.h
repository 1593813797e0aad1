#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pilot/setup.h"
#include "tune/search.h"
#include "verdict/cause/cause.h"

namespace shakedown::tune {

// One thing to vary.
struct Knob {
  std::string name;
  std::vector<tuning::Adjustment> values;
  // What stands for each value on the baseline. Empty where it does not apply there.
  std::vector<tuning::Adjustment> on_baseline;
};

// A recipe's [tune].
struct TuneOptions {
  // For all trials together. The stages and the verdict's runs come on top.
  std::optional<Seconds> budget;
  // Of one trial.
  std::optional<job::Window> measure;
  std::vector<Knob> listed;
  // NCCL's settings and the rank order are tried, as they are where nothing is listed.
  bool defaults = true;
};

// Refuses a value that can corrupt data, and one that is a secret.
TuneOptions read_tune_options(const std::string& file, std::string_view recipe);

bool can_corrupt_data(const std::string& variable, const std::string& value);

// What the first trials and the stages before them have shown.
struct Diagnosis {
  // What carries NCCL's data between each side's hosts. Unknown for a job without NCCL.
  std::optional<std::string> transport;
  std::optional<std::string> baseline_transport;
  verdict::CauseKind cause = verdict::CauseKind::unknown;
};

// NCCL's settings for that transport, the likeliest for that cause first.
std::vector<Knob> nccl_knobs(const Diagnosis& diagnosis);

struct Space {
  std::vector<Knob> knobs;
  // Why these, in a sentence.
  std::string basis;

  std::vector<KnobShape> shapes() const;
  tuning::Adjustment adjustment(const Choice& choice, bool on_baseline) const;
};

// Without the values that the candidate has already.
Space space_of(const pilot::Setup& setup, const TuneOptions& options, const Diagnosis& diagnosis);

Placement adjusted(Placement side, const tuning::Adjustment& adjustment);

// About listed variables that may never reach the ranks.
std::vector<std::string> delivery_warnings(const job::JobSpec& job, const Space& space);

}  // namespace shakedown::tune

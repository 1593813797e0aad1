#pragma once

#include <optional>
#include <string>
#include <vector>

#include "job/run.h"
#include "stages/tuning/records.h"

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

}  // namespace shakedown::tune

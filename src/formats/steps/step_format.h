#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "formats/steps/step_log_reader.h"
#include "formats/steps/timeline.h"

namespace shakedown::formats {

// One way of printing steps. It is shown every line and picks out its own.
class StepFormat {
 public:
  virtual ~StepFormat() = default;

  // True for a line that tells of a step.
  virtual bool read(const JobLine& line, Timeline& timeline) = 0;
  // What to change so that the job prints the time of every step.
  virtual std::string remedy() const = 0;
  // If the log ended here, its records would turn out to be no steps.
  virtual bool was_misled() const { return false; }
  // The lines so far show this framework, whether or not they gave a record.
  bool recognised() const { return recognised_; }

 protected:
  void recognise() { recognised_ = true; }

 private:
  bool recognised_ = false;
};

std::unique_ptr<StepFormat> csv_steps(Feed feed);
std::unique_ptr<StepFormat> mlperf_steps();
std::unique_ptr<StepFormat> megatron_steps();
std::unique_ptr<StepFormat> nemo_steps();
std::unique_ptr<StepFormat> torchtitan_steps();
std::unique_ptr<StepFormat> maxtext_steps();
std::unique_ptr<StepFormat> deepspeed_steps();
std::unique_ptr<StepFormat> automodel_steps();
std::unique_ptr<StepFormat> nanotron_steps();
std::unique_ptr<StepFormat> nanogpt_steps();
std::unique_ptr<StepFormat> lightning_steps();
std::unique_ptr<StepFormat> huggingface_steps();
std::unique_ptr<StepFormat> pattern_steps(const std::string& pattern);

}  // namespace shakedown::formats

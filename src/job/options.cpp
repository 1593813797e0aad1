#include "job/options.h"

#include "formats/nccl/transport.h"
#include "formats/steps/step_log_reader.h"

namespace shakedown::job {
namespace {

std::string checked_step_pattern(const std::string& pattern) {
  const formats::StepLogReader trial("", pattern);
  return pattern;
}

}  // namespace

SettingList settings_of(JobSpec& o) {
  return {
      {"per", as_name(o.per), "Start the command once for each slot, host, or job"},
      {"directory", as_path("DIR", o.directory),
       "Where the job starts on its hosts (default: here)"},
      {"step_pattern", as_parsed("REGEX", o.step_pattern, checked_step_pattern),
       "How to read steps in a log of no known framework"},
      {"step_clock", as_switch(o.step_clock),
       "Time a PyTorch job's steps from inside its processes"},
      {"step_file", as_text("FILE", o.step_file), "Read steps from this file on the first host"},
      {"expect_transport", as_choice(o.transport.expect, formats::expectable_transports()),
       "What NCCL must use on every host, such as efa", Scope::flag_only}};
}

}  // namespace shakedown::job

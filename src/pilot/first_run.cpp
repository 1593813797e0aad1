#include "pilot/first_run.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/distribution.h"
#include "core/text.h"
#include "os/progress.h"

namespace shakedown::pilot {

void warn_of_first_run(const JobRun& run, const Placement& side, const Policy& policy) {
  const std::vector<StepRecord>& records = run.log.records;
  if (run.repetition != 1 || records.empty() || !run.log.failures.empty()) return;
  const auto warn = [&](const std::string& why) {
    os::progress::warn(fmt::format("the pilot cannot accept with runs like the {}'s first: {}",
                                   run.placement, why));
  };
  if (run.hosts_exchanged_data == false) {
    warn("its hosts exchanged no data while it stepped; start it as one job across all of them");
  }
  const auto is_set = [&](const char* name) {
    return side.settings.contains(name) || run.log.settings.contains(name);
  };
  const bool has_samples = records.back().samples || is_set(setting::global_batch);
  const bool has_tokens =
      records.back().tokens || (has_samples && is_set(setting::sequence_length));
  if ((policy.min_tokens_per_s && !has_tokens) || (policy.min_samples_per_s && !has_samples)) {
    warn(
        "the target counts work that its log does not; set settings.global_batch and "
        "settings.sequence_length, or print the step CSV");
  }
  const std::size_t measured = records.size() - std::min(run.warmup_records, records.size());
  if (run.log.end != RunEnd::window && measured < fewest_samples_for_p95 &&
      std::ranges::count(policy.allow, "p95") == 0) {
    warn(fmt::format("it ended after {}, and a p95 needs {}; let the job run longer",
                     counted(measured, "measured step"), fewest_samples_for_p95));
  }
}

}  // namespace shakedown::pilot

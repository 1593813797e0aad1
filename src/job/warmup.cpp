#include "job/warmup.h"

#include <algorithm>
#include <vector>

#include "core/distribution.h"
#include "job/laps.h"

namespace shakedown::job {
namespace {

// A second compilation may follow some steady steps, but no later than this.
constexpr std::size_t early_records = 10;
// Compilation, tuning and the first allocations. A pause after these is a checkpoint or a stall.
constexpr std::size_t opening_records = 3;

std::vector<double> times_with_opening_pauses(const std::vector<StepRecord>& records,
                                              bool has_clock) {
  std::vector<double> times_s;
  times_s.reserve(records.size());
  for (std::size_t index = 0; index < records.size(); ++index) {
    const Lap own = lap_of(records, index, false);
    const Lap wall = lap_of(records, index, has_clock && index < opening_records);
    const bool paused = wall.time_s - own.time_s > least_pause_s;
    times_s.push_back(paused ? wall.time_s / wall.steps : records[index].step_time_s);
  }
  return times_s;
}

// How many records can go before the run loses its p95.
std::size_t spare_records(const StepLog& log) {
  const std::size_t count = log.records.size();
  return count >= fewest_samples_for_p95 ? count - fewest_samples_for_p95 : count / 2;
}

}  // namespace

std::size_t own_warmup(const StepLog& log) {
  const std::size_t half = log.records.size() / 2;
  if (half == 0) return 0;
  const std::vector<double> times_s = times_with_opening_pauses(log.records, !log.sampled);
  std::vector<double> later(times_s.begin() + static_cast<std::ptrdiff_t>(half), times_s.end());
  std::ranges::sort(later);
  const Spread steady = spread_of(later);
  const double slow_s = steady.median + std::max(0.05 * steady.median, 4 * steady.deviation);
  const double spike_s = 2 * nearest_rank(later, 90);
  std::size_t count = 0;
  for (std::size_t index = 0; index < half; ++index) {
    const bool goes_on = index == count && times_s[index] > slow_s;
    if (goes_on || (index < early_records && times_s[index] > spike_s)) count = index + 1;
  }
  while (count > spare_records(log) && times_s[count - 1] <= spike_s) --count;
  return count;
}

Warmup::Warmup(const Evidence& evidence) : is_found_(evidence.plan.finds_warmup) {
  if (!is_found_) return;
  for (const JobRun& run : evidence.runs) {
    if (run.placement == baseline_name) shared_ = std::max(shared_, own_warmup(run.log));
  }
  // A long slow start that the baseline does not have is the candidate's loss, and must count.
  const std::size_t usual = shared_;
  for (const JobRun& run : evidence.runs) {
    if (run.placement == baseline_name) continue;
    const std::size_t own = own_warmup(run.log);
    const bool is_credible = own <= usual + std::max(early_records, run.log.records.size() / 10);
    shared_ = std::max(shared_, is_credible ? own : usual + opening_records);
  }
}

std::size_t Warmup::of(const JobRun& run) const {
  const std::size_t given = std::min(run.warmup_records, run.log.records.size());
  if (!is_found_) return given;
  const std::size_t spare = spare_records(run.log);
  if (shared_ <= spare) return std::max(given, shared_);
  return std::max({given, spare, std::min(shared_, own_warmup(run.log))});
}

}  // namespace shakedown::job

#include "stages/monitor/step_ends.h"

#include <algorithm>
#include <cmath>

namespace shakedown::monitor {
namespace {

// Empty unless each record has one, they are finer than seconds, and they never go back.
std::vector<double> exact_step_stamps(const StepLog& log) {
  std::vector<double> stamps;
  for (const StepRecord& record : log.records) {
    if (!record.timestamp_s) return {};
    stamps.push_back(*record.timestamp_s);
  }
  const bool is_fine =
      std::ranges::any_of(stamps, [](double stamp) { return stamp != std::floor(stamp); });
  return is_fine && std::ranges::is_sorted(stamps) ? stamps : std::vector<double>{};
}

bool steps_came_in_bursts(const StepLog& log, const std::vector<double>& ends_s) {
  std::size_t held = 0;
  for (std::size_t i = 1; i < ends_s.size(); ++i)
    held += ends_s[i] - ends_s[i - 1] < 0.1 * log.records[i].step_time_s ? 1 : 0;
  return held > ends_s.size() / 4;
}

}  // namespace

std::vector<double> step_end_times(const StepLog& log, std::vector<double> arrivals_s) {
  arrivals_s.resize(std::min(arrivals_s.size(), log.records.size()));
  std::vector<double> ends_s = exact_step_stamps(log);
  if (ends_s.empty() || arrivals_s.empty()) {
    ends_s = std::move(arrivals_s);
  } else {
    // The log's clock may be any: the line that came soonest ties it to the agent's.
    double shift_s = arrivals_s.front() - ends_s.front();
    for (std::size_t i = 1; i < arrivals_s.size(); ++i)
      shift_s = std::min(shift_s, arrivals_s[i] - ends_s[i]);
    for (double& end_s : ends_s) end_s += shift_s;
  }
  return steps_came_in_bursts(log, ends_s) ? std::vector<double>{} : ends_s;
}

}  // namespace shakedown::monitor

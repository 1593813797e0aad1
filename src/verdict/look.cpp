#include "verdict/look.h"

#include <algorithm>

namespace shakedown::verdict {

Look look_at(const std::vector<int>& looks, const Verdict& verdict) {
  if (looks.size() < 2 || verdict.policy.windows > 1) return {};
  const std::size_t candidate = verdict.candidate.runs.size();
  const std::size_t baseline = verdict.baseline ? verdict.baseline->runs.size() : candidate;
  const auto runs_at = [&](std::size_t index) { return static_cast<std::size_t>(looks[index]); };
  std::size_t index = 0;
  while (index + 1 < looks.size() && runs_at(index + 1) <= std::min(baseline, candidate)) ++index;

  // A second look shares half of its runs with the first, so two risks of 3% and 3.5% make 5%.
  const double later_risk =
      looks.size() == 2 ? 0.035 : 0.02 / static_cast<double>(looks.size() - 1);
  Look look{.confidence = index == 0 ? 0.97 : 1 - later_risk};
  if (index + 1 < looks.size()) {
    look.next = runs_at(index + 1);
    look.between = std::max(baseline, candidate) > runs_at(index);
  }
  return look;
}

}  // namespace shakedown::verdict

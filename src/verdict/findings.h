#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "records/verdict.h"

namespace shakedown::verdict {

// What a verdict lists as unchecked, besides settings.
namespace unchecked {
constexpr const char* planned_end = "planned_end";
constexpr const char* link_use = "link_use";
constexpr const char* slow_hosts = "slow_hosts";
constexpr const char* checkpoint_time = "checkpoint_time";
constexpr const char* p95 = "p95";
}  // namespace unchecked

// What a finding does to the verdict. The strongest one decides.
enum class Effect {
  none,
  // It is among the reasons, even those of an accept.
  is_told,
  bars_accept,
  threshold_rejects,
  bars_thresholds,
  failure_rejects,
  bars_any_verdict
};

struct Finding {
  Reason reason;
  Effect effect = Effect::none;
  Effect plain_effect = Effect::none;
  // What would settle it.
  std::string next_step;
};

// What the parts of the judgement have to say, in the order in which it is told.
struct Findings {
  std::vector<Finding> all;
  std::vector<std::string> warnings;

  // A finding that both rules treat alike.
  void add(Effect effect, Reason reason, std::string next_step) {
    all.push_back({std::move(reason), effect, effect, std::move(next_step)});
  }
  void warn(std::string text) {
    if (std::ranges::find(warnings, text) == warnings.end()) warnings.push_back(std::move(text));
  }
};

}  // namespace shakedown::verdict

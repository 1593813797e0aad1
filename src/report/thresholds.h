#pragma once

#include <optional>
#include <string>
#include <vector>

#include "document/table.h"
#include "records/verdict.h"

namespace shakedown::report {

// One figure of the verdict beside what the policy asks of it.
struct Threshold {
  std::string name;
  std::optional<Estimate> estimate;
  double limit = 0;
  // The limit is the least that passes, rather than the most.
  bool is_floor = true;
  bool is_ratio = true;
  bool waived = false;

  // As in the verdict, a figure that is at the limit but for floating-point error meets it.
  bool passes(double value) const {
    return is_floor ? value >= limit * (1 - 1e-9) : value <= limit * (1 + 1e-9);
  }
  // Where the value and its interval lie: "met", "missed", "too close to call", ...
  std::string standing_text() const;
  // With as many digits as it takes to stay on its own side of the limit.
  std::string format(double value) const;
  std::string value_text() const;
  std::string interval_text() const;
  std::string limit_text() const;
};

std::vector<Threshold> thresholds_of(const Verdict& verdict);
Table threshold_table(const Verdict& verdict);

}  // namespace shakedown::report

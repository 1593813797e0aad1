#pragma once

#include <string>
#include <vector>

#include "document/plot.h"

namespace shakedown {

// Lays an axis that covers `values` along the pixels from `start` to `end`.
class Scale {
 public:
  struct Tick {
    double position;
    std::string label;
  };

  Scale(Axis axis, std::vector<double> values, double start, double end);

  bool can_show(double value) const;
  // A value beyond the axis lands on its end.
  double position(double value) const;
  std::vector<Tick> ticks(int about) const;

 private:
  double flatten(double value) const;
  std::vector<double> linear_ticks(int about) const;
  std::vector<double> logarithmic_ticks(int about) const;
  std::string label(double value, double step) const;

  Axis axis_;
  double start_;
  double end_;
  // Flattened.
  double low_ = 0;
  double high_ = 1;
};

}  // namespace shakedown

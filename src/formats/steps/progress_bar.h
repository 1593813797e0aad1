#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "formats/steps/timeline.h"

namespace shakedown::formats {

// One drawing of a tqdm bar: "Epoch 2:  40%|####  | 24/60 [00:12<00:18, 2.00it/s, loss=0.9]".
struct BarDrawing {
  // All that stands before the bar: labels, and the bar's description with its colon.
  std::string_view before;
  std::int64_t count = 0;
  std::optional<std::int64_t> total;
  // Whole seconds.
  double elapsed_s = 0;
  // Steps a second, where the bar prints them that way round.
  std::optional<double> rate;
  std::string_view postfix;
};

// Nothing for a bar that is drawn below another, or that counts other things than iterations.
std::optional<BarDrawing> bar_in(const JobLine& line);

// Times the drawings of a job's bars: by their arrival where that is known, else by their clock.
class BarClock {
 public:
  // The bar's clock goes back to 0, for the next epoch or after a restart.
  void start_next_bar();
  // `elapsed_s` is at most a second behind the true time.
  double time_of(double elapsed_s, const JobLine& line);

 private:
  // The time at which the bar's clock showed 0.
  double origin_s_ = 0;
  double latest_s_ = 0;
  bool has_arrival_ = false;
};

}  // namespace shakedown::formats

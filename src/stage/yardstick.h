#pragma once

#include <optional>
#include <vector>

#include "core/fields.h"

// The one rule by which a speed is held against its peers, its type and a promise.
namespace shakedown::stage {

// `health` needs no comparison: a wrong bit, an error, a port that is down.
SHAKEDOWN_ENUM(Yardstick, health, peers, type, promise)
SHAKEDOWN_ENUM(Standing, unmeasured, sound, in_doubt, slow)

struct Bar {
  // The least that is sound, with any allowance taken off already.
  std::optional<double> of_type;
  std::optional<double> promised;
  // The share by which a sound subject may fall short of its peers.
  double tolerance = 0.06;
};

struct Judged {
  Standing standing = Standing::unmeasured;
  // Unless it is sound: the yardstick that it fails, and that yardstick's figure. Peers come first,
  // so a failure of another one means that the subject does not stand out.
  Yardstick yardstick = Yardstick::peers;
  double against = 0;
  // What it has shown that it can do.
  double level = 0;
};

// Measure all subjects again while any is in doubt, up to so many times. `slow` takes at least
// three measurements, so it is confirmed. What is still in doubt then is an unconfirmed finding.
constexpr int most_measurements = 16;

// `samples[i]` holds the measurements of subject i so far. The subjects are alike, such as GPUs of
// one model or the adapters of one rail, and more is better.
std::vector<Judged> judge_speeds(const std::vector<std::vector<double>>& samples, const Bar& bar);

bool any_in_doubt(const std::vector<Judged>& judged);

}  // namespace shakedown::stage

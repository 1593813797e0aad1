#pragma once

#include <sys/types.h>

#include <functional>
#include <map>

#include "lab/commands.h"

// Faults that leave a host working, but badly. They are inflicted on its processes from outside,
// so they strike any program, and none can tell how.
namespace shakedown::lab {

// In every busy process, one bit is kept wrong in the first array of floats that it writes to.
// It runs on the host, for as long as `goes_on` says.
void flip_bits(const std::function<bool()>& goes_on);

// For each of the host's other processes: how long its busiest thread has run, or waited for a
// core, since the last call.
class Demand {
 public:
  std::map<pid_t, Seconds> since_last();

 private:
  std::map<pid_t, Seconds> of_threads_;
  bool is_first_ = true;
};

}  // namespace shakedown::lab

#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "stages/monitor/host/sample_queue.h"

namespace shakedown::monitor {

// 1 or 0, from nvidia-smi's mask of reasons.
std::optional<double> is_gpu_throttled(std::string_view reasons);

// Gathers nvidia-smi's lines, one for each GPU in turn, into one sample for the host.
class GpuRounds {
 public:
  explicit GpuRounds(Seconds interval) : interval_s_(interval.count()) {}

  // Gives a round's sample when the next begins. Lines that are no reading are passed over.
  std::optional<MonitorSample> add_line(std::string_view line, double at_s);
  bool has_read_any() const { return !round_.empty(); }

 private:
  struct Gpu {
    std::int64_t index;
    std::map<Signal, double> values;
  };

  MonitorSample close_round();

  double interval_s_;
  std::vector<Gpu> round_;
  double round_at_s_ = 0;
  std::optional<double> last_round_at_s_;
  std::size_t most_gpus_ = 0;
};

// Until the monitor ends. Returns at once where there is no nvidia-smi.
void watch_gpus(Seconds interval, SampleQueue& queue);

}  // namespace shakedown::monitor

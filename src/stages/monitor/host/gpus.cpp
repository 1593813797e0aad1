#include "stages/monitor/host/gpus.h"

#include <fmt/format.h>

#include <charconv>

#include "core/text.h"
#include "fleet/agent/protocol.h"
#include "os/files.h"
#include "os/line_buffer.h"
#include "os/process.h"

namespace shakedown::monitor {
namespace {

// Hardware slowdown, the two thermal reasons and the power brake. Idling and the power cap are
// ordinary.
constexpr std::uint64_t gpu_throttle_bits = 0x8 | 0x20 | 0x40 | 0x80;
// A reading that comes after a longer silence does not speak for all of it.
constexpr double longest_gpu_span_s = 2;
constexpr Seconds gpu_restart_pause{1};
constexpr Seconds gpu_silence_limit{10};

// nvidia-smi refuses a whole query for one field that its driver lacks. The newest comes first.
constexpr std::array gpu_queries{
    "index,utilization.gpu,power.draw,clocks_event_reasons.active,power.draw.instant",
    "index,utilization.gpu,power.draw,clocks_event_reasons.active",
    "index,utilization.gpu,power.draw,clocks_throttle_reasons.active"};

// False once the monitor has ended.
bool follow_gpu_query(const char* query, Seconds interval, GpuRounds& rounds, SampleQueue& queue) {
  os::Process keeper{
      {.argv = {os::own_executable(), "keep", "--", "nvidia-smi",
                fmt::format("--query-gpu={}", query), "--format=csv,noheader,nounits", "-lms",
                fmt::format("{:.0f}", interval.count() * 1e3)}}};
  std::string pending;
  bool goes_on = true;
  while (goes_on) {
    const os::Deadline patience{gpu_silence_limit + interval};
    goes_on = queue.wait(patience, keeper.output.get());
    if (patience.passed()) {
      queue.warn("nvidia-smi fell silent, so its GPUs are unknown meanwhile");
    } else if (!goes_on || !os::read_some(keeper.output.get(), pending)) {
      break;
    }
    os::take_lines(pending, [&](std::string_view line) {
      if (auto sample = rounds.add_line(line, agent::clock_s())) queue.add(std::move(*sample));
    });
  }
  os::write_all(keeper.input.get(), "0.2\n");
  keeper.wait(os::Deadline{Seconds{5}});
  return goes_on;
}

}  // namespace

std::optional<double> is_gpu_throttled(std::string_view reasons) {
  if (!reasons.starts_with("0x")) return std::nullopt;
  std::uint64_t bits = 0;
  const char* end = reasons.data() + reasons.size();
  if (std::from_chars(reasons.data() + 2, end, bits, 16).ptr != end) return std::nullopt;
  return (bits & gpu_throttle_bits) != 0 ? 1 : 0;
}

std::optional<MonitorSample> GpuRounds::add_line(std::string_view line, double at_s) {
  const std::vector<std::string_view> fields = split(line, ',');
  const std::optional<std::int64_t> index = parse_integer(trim(fields.front()));
  if (!index || fields.size() < 4) return std::nullopt;
  Gpu gpu{*index};
  const auto keep = [&](Signal signal, std::optional<double> value) {
    if (value) gpu.values[signal] = *value;
  };
  keep(Signal::gpu_busy_percent, parse_finite(trim(fields[1])));
  keep(Signal::gpu_power_w, parse_finite(trim(fields[2])));
  keep(Signal::gpus_throttled, is_gpu_throttled(trim(fields[3])));
  // On recent GPUs power.draw is the mean of a whole second, which would hide a swing.
  if (fields.size() > 4) keep(Signal::gpu_power_w, parse_finite(trim(fields[4])));

  std::optional<MonitorSample> sample;
  if (!round_.empty() && *index <= round_.back().index) sample = close_round();
  if (round_.empty()) round_at_s_ = at_s;
  round_.push_back(std::move(gpu));
  return sample;
}

MonitorSample GpuRounds::close_round() {
  MonitorSample sample{.from_s = std::max(last_round_at_s_.value_or(round_at_s_ - interval_s_),
                                          round_at_s_ - interval_s_ - longest_gpu_span_s),
                       .to_s = round_at_s_};
  most_gpus_ = std::max(most_gpus_, round_.size());
  for (const Signal signal :
       {Signal::gpu_busy_percent, Signal::gpu_power_w, Signal::gpus_throttled}) {
    double sum = 0;
    std::size_t known = 0;
    for (const Gpu& gpu : round_) {
      if (!gpu.values.contains(signal)) continue;
      sum += gpu.values.at(signal);
      ++known;
    }
    // A sum without one of the GPUs would pass for a dip.
    if (known < most_gpus_) continue;
    sample.values[signal] =
        signal == Signal::gpu_busy_percent ? sum / static_cast<double>(known) : sum;
  }
  last_round_at_s_ = round_at_s_;
  round_.clear();
  return sample;
}

void watch_gpus(Seconds interval, SampleQueue& queue) {
  if (!os::find_program("nvidia-smi")) return;
  GpuRounds rounds{interval};
  for (const char* query : gpu_queries) {
    do {
      if (!follow_gpu_query(query, interval, rounds, queue)) return;
    } while (rounds.has_read_any() && queue.wait(os::Deadline{gpu_restart_pause}));
    if (rounds.has_read_any()) return;
  }
  queue.warn("nvidia-smi gave no reading, so its GPUs are unknown");
}

}  // namespace shakedown::monitor

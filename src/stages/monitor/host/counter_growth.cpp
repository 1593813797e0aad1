#include "stages/monitor/host/counter_growth.h"

#include <algorithm>
#include <optional>
#include <set>

namespace shakedown::monitor {
namespace {

// A counter that fell has wrapped at 32 or 64 bits only if that fits its pace so far. A reset
// taken for a wrap would invent gigabytes.
std::optional<std::uint64_t> growth_of_counter(std::uint64_t before, std::uint64_t now,
                                               std::uint64_t largest_so_far) {
  if (now >= before) return now - before;
  const std::uint64_t wrapped = before > UINT32_MAX ? now - before : (now - before) & UINT32_MAX;
  return wrapped / 2 < largest_so_far ? std::optional(wrapped) : std::nullopt;
}

}  // namespace

std::map<Signal, double> CounterGrowth::advance(const CounterReadings& readings) {
  std::map<Signal, double> growth;
  std::set<Signal> unknown;
  std::erase_if(earlier_, [&](const auto& entry) {
    const bool is_gone = !readings.contains(entry.first);
    if (is_gone) unknown.insert(entry.second.reading.signal);
    return is_gone;
  });
  bool saw_reset = false;
  for (const auto& [name, reading] : readings) {
    const auto [entry, is_new] = earlier_.try_emplace(name, Earlier{reading});
    Earlier& earlier = entry->second;
    const auto grown =
        growth_of_counter(earlier.reading.value, reading.value, earlier.largest_growth);
    earlier = {reading, std::max(earlier.largest_growth, grown.value_or(0))};
    saw_reset = saw_reset || !grown;
    if (is_new || !grown) unknown.insert(reading.signal);
    growth[reading.signal] += static_cast<double>(grown.value_or(0)) * reading.scale;
  }
  resets_ += saw_reset ? 1 : 0;
  for (const Signal signal : unknown) growth.erase(signal);
  return growth;
}

}  // namespace shakedown::monitor

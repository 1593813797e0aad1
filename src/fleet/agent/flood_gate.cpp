#include "fleet/agent/flood_gate.h"

#include <algorithm>
#include <utility>

namespace shakedown::agent {
namespace {

constexpr double steady_bytes_per_s = 100e3;
constexpr double burst_bytes = 1e6;
constexpr double flood_bytes = 16e6;
constexpr double longest_wait_s = 2;
// What a line costs beside its text.
constexpr double line_overhead_bytes = 80;
constexpr std::uint32_t most_alike_per_s = 200;
constexpr std::size_t shape_count = 4096;

// Lines that differ only in words that hold digits have one shape.
std::uint32_t shape_of_line(std::string_view line) {
  constexpr std::uint32_t fnv_prime = 16777619U;
  std::uint32_t shape = 2166136261U;
  std::uint32_t word = 0;
  bool has_digit = false;
  for (const char c : line.substr(0, 80)) {
    const bool is_digit = c >= '0' && c <= '9';
    has_digit = has_digit || is_digit;
    if (is_digit || ((c | 32) >= 'a' && (c | 32) <= 'z')) {
      word = (word ^ static_cast<unsigned char>(c)) * fnv_prime;
      continue;
    }
    shape = ((shape ^ (has_digit ? 1 : word)) * fnv_prime) ^ static_cast<unsigned char>(c);
    word = 0;
    has_digit = false;
  }
  shape = (shape ^ (has_digit ? 1 : word)) * fnv_prime;
  return shape ^ (shape >> 16);
}

}  // namespace

bool FloodGate::admits(std::string_view line, double at_s) {
  excess_ = std::max(excess_ - (at_s - std::exchange(last_at_s_, at_s)) * steady_bytes_per_s, 0.0);
  if (!is_hasty()) waiting_since_s_.reset();
  if (excess_ > flood_bytes) {
    if (counts_.empty() || at_s - counted_since_s_ > 1) {
      counts_.assign(shape_count, 0);
      counted_since_s_ = at_s;
    }
    if (++counts_[shape_of_line(line) % shape_count] > most_alike_per_s) {
      ++left_out_;
      return false;
    }
  }
  // Capped, so that the thinning stops soon after the flood.
  excess_ = std::min(excess_ + static_cast<double>(line.size()) + line_overhead_bytes,
                     flood_bytes + burst_bytes);
  return true;
}

bool FloodGate::is_hasty() const { return excess_ > burst_bytes; }

void FloodGate::note_wait(double at_s) {
  waiting_since_s_ = waiting_since_s_.value_or(at_s);
  if (at_s - *waiting_since_s_ > longest_wait_s) excess_ = flood_bytes + burst_bytes;
}

std::uint64_t FloodGate::take_left_out(double at_s, bool at_end) {
  if (left_out_ == 0 || (!at_end && at_s - told_at_s_ < 1)) return 0;
  told_at_s_ = at_s;
  return std::exchange(left_out_, 0);
}

}  // namespace shakedown::agent

#include "job/window.h"

#include <algorithm>

#include "core/distribution.h"
#include "core/text.h"
#include "job/warmup.h"

namespace shakedown::job {

std::string describe(const Window& window) {
  if (const auto* steps = std::get_if<std::int64_t>(&window)) return counted(*steps, "step");
  return format_duration(std::get<Seconds>(window));
}

JobWindow::JobWindow(const Window& warmup, const Window& measure)
    : warmup_(warmup), measure_(measure) {}

double JobWindow::share_of(const Window& window, const Span& span) {
  if (const auto* steps = std::get_if<std::int64_t>(&window)) {
    return *steps == 0 ? 1 : static_cast<double>(span.steps) / static_cast<double>(*steps);
  }
  const Seconds length = std::get<Seconds>(window);
  return length == Seconds{0} ? 1 : span.time / length;
}

void JobWindow::add_record(std::int64_t steps, Seconds now) {
  const Seconds gap = records_ == 0 ? Seconds{0} : now - last_at_;
  const bool is_warmup = !is_warm();
  Span& span = is_warmup ? warm_ : measured_;
  span.steps += steps;
  span.time += gap;
  warmup_records_ += is_warmup ? 1 : 0;
  ++records_;
  last_at_ = now;
  longest_gap_ = std::max(longest_gap_, gap);
}

void JobWindow::make_up_for_warmup(const std::vector<StepRecord>& records) {
  if (!is_over() || records_ < fewest_samples_for_p95) return;
  const auto end = records.begin() + static_cast<std::ptrdiff_t>(records_);
  least_records_ = fewest_samples_for_p95 + own_warmup({.records = {records.begin(), end}});
}

std::optional<double> JobWindow::expected_records() const {
  const std::size_t measured = records_ - warmup_records_;
  if (measured < 3 || share_measured() == 0) return std::nullopt;
  return static_cast<double>(measured) / share_measured();
}

Seconds JobWindow::stall_limit() const {
  // A first checkpoint may take minutes without notice, and a false hang would reject a good
  // placement. Only a test that is itself short gives up sooner.
  const auto* steps = std::get_if<std::int64_t>(&measure_);
  const Seconds length =
      steps != nullptr ? longest_gap_ * static_cast<double>(*steps) : std::get<Seconds>(measure_);
  const Seconds patience = records_ < 2 ? Seconds{900} : length;
  return std::max(std::clamp(patience, Seconds{60}, Seconds{900}), longest_gap_ * 10);
}

}  // namespace shakedown::job

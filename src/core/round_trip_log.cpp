#include "core/round_trip_log.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "core/json.h"

namespace shakedown {
namespace {

constexpr std::size_t periods_of_a_probe = 10;

double samples_beyond(const Histogram& histogram, std::uint64_t value) {
  std::uint64_t count = 0;
  for (const Histogram::Bucket& bucket : histogram.buckets()) {
    if (bucket.value > value) count += bucket.count;
  }
  return static_cast<double>(count);
}

// The number of independent samples whose share beyond the percentile would vary as much as it
// does between these periods.
double independent_worth(const std::vector<const Histogram*>& periods, const Histogram& whole,
                         unsigned percent, double messages) {
  const std::uint64_t value = whole.nearest_rank(percent);
  const auto all = static_cast<double>(whole.samples());
  const double share = samples_beyond(whole, value) / all;
  double squares = 0;
  for (const Histogram* period : periods) {
    const double expected = share * static_cast<double>(period->samples());
    squares += std::pow((samples_beyond(*period, value) - expected) / all, 2);
  }
  const auto count = static_cast<double>(periods.size());
  if (squares == 0 || count < 2) return messages;
  return std::min(messages, share * (1 - share) * (count - 1) / (squares * count));
}

}  // namespace

void RoundTrips::merge(const RoundTrips& other) {
  timed_ns.merge(other.timed_ns);
  network_ns.merge(other.network_ns);
  due_ns.merge(other.due_ns);
  for (std::size_t i = 0; i < independent.size(); ++i) independent[i] += other.independent[i];
}

// Histograms travel as text: the parsed form of thousands would fill the controller's memory.
void to_json(Json& json, const RoundTrips& round_trips) {
  json = {{"timed_ns", to_text(round_trips.timed_ns)},
          {"network_ns", to_text(round_trips.network_ns)},
          {"due_ns", to_text(round_trips.due_ns)},
          {"independent", round_trips.independent}};
}

void from_json(const Json& json, RoundTrips& round_trips) {
  const auto parsed = [&](const char* key) {
    return parse_json_text(json.at(key).get<std::string>());
  };
  parsed("timed_ns").get_to(round_trips.timed_ns);
  parsed("network_ns").get_to(round_trips.network_ns);
  parsed("due_ns").get_to(round_trips.due_ns);
  json.at("independent").get_to(round_trips.independent);
}

RoundTripLog::RoundTripLog(std::uint64_t pace, std::uint64_t duration)
    : pace_(std::max<std::uint64_t>(pace, 1)),
      period_length_(duration / periods_of_a_probe + 1),
      periods_(periods_of_a_probe) {}

void RoundTripLog::count_overdue(std::uint64_t now, std::uint64_t at_least) {
  if (next_due_ + pace_ > now) return;
  // As close together as the messages so far, so that a stall weighs as much as it lasts.
  std::uint64_t counted = 0;
  for (const Period& period : periods_) counted += period.due.samples();
  const std::uint64_t gap = counted == 0 ? pace_ : std::max<std::uint64_t>(next_due_ / counted, 1);
  Histogram& due = periods_[std::min(next_due_ / period_length_, periods_.size() - 1)].due;
  for (; next_due_ + pace_ <= now; next_due_ += gap) due.add(std::max(now - next_due_, at_least));
}

void RoundTripLog::add(std::uint64_t sent, std::uint64_t answered, std::uint64_t unread) {
  const std::uint64_t timed = answered - sent;
  count_overdue(sent, timed);
  Period& period = periods_[std::min(sent / period_length_, periods_.size() - 1)];
  period.due.add(timed);
  // The time unread comes from wall clocks, which may step.
  period.network.add(unread < timed ? timed - unread : timed);
  timed_.add(timed);
  next_due_ = std::min(next_due_, sent) + pace_;
  last_answer_ = answered;
  ++messages_;
}

RoundTrips RoundTripLog::finish() {
  if (messages_ == 0) return {};
  count_overdue(last_answer_, timed_.nearest_rank(50));
  RoundTrips all{.timed_ns = timed_};
  std::vector<const Histogram*> network;
  std::vector<const Histogram*> due;
  for (const Period& period : periods_) {
    all.network_ns.merge(period.network);
    all.due_ns.merge(period.due);
    if (period.network.samples() > 0) network.push_back(&period.network);
    if (period.due.samples() > 0) due.push_back(&period.due);
  }
  for (std::size_t i = 0; i < round_trip_percentiles.size(); ++i) {
    const bool is_median = i == 0;
    all.independent[i] =
        independent_worth(is_median ? network : due, is_median ? all.network_ns : all.due_ns,
                          round_trip_percentiles[i], static_cast<double>(messages_));
  }
  return all;
}

}  // namespace shakedown

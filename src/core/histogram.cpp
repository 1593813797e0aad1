#include "core/histogram.h"

#include <algorithm>
#include <bit>

#include "core/json.h"

namespace shakedown {
namespace {

// Each doubling of the value is cut into 2^9 buckets of equal width.
constexpr unsigned histogram_precision_bits = 9;

std::size_t histogram_index_of(std::uint64_t value) {
  const auto shift =
      static_cast<std::size_t>(std::bit_width(value >> (histogram_precision_bits + 1)));
  return (shift << histogram_precision_bits) + (value >> shift);
}

std::uint64_t middle_of_histogram_bucket(std::size_t index) {
  const std::size_t shift = std::max<std::size_t>(index >> histogram_precision_bits, 1) - 1;
  const std::uint64_t lowest = (index - (shift << histogram_precision_bits)) << shift;
  return lowest + (std::uint64_t{1} << shift) / 2;
}

}  // namespace

void Histogram::add(std::uint64_t value, std::uint64_t times) {
  if (times == 0) return;
  const std::size_t index = histogram_index_of(value);
  if (index >= counts_.size()) counts_.resize(index + 1);
  counts_[index] += times;
  min_ = samples_ == 0 ? value : std::min(min_, value);
  max_ = std::max(max_, value);
  samples_ += times;
}

void Histogram::merge(const Histogram& other) {
  if (other.samples_ == 0) return;
  counts_.resize(std::max(counts_.size(), other.counts_.size()));
  for (std::size_t i = 0; i < other.counts_.size(); ++i) counts_[i] += other.counts_[i];
  min_ = samples_ == 0 ? other.min_ : std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
  samples_ += other.samples_;
}

std::uint64_t Histogram::nearest_rank(unsigned percent) const {
  const std::uint64_t rank = (samples_ * percent + 99) / 100;
  std::uint64_t seen = 0;
  for (const Bucket& bucket : buckets()) {
    seen += bucket.count;
    if (seen >= rank) return bucket.value;
  }
  return max_;
}

std::vector<Histogram::Bucket> Histogram::buckets() const {
  std::vector<Bucket> filled;
  for (std::size_t i = 0; i < counts_.size(); ++i) {
    if (counts_[i] == 0) continue;
    filled.push_back({std::clamp(middle_of_histogram_bucket(i), min_, max_), counts_[i]});
  }
  return filled;
}

// Buckets travel by value, not by index, so the form does not depend on the precision.
void to_json(Json& json, const Histogram& histogram) {
  Json buckets = Json::array();
  for (const Histogram::Bucket& bucket : histogram.buckets()) {
    buckets.push_back(Json::array({bucket.value, bucket.count}));
  }
  json = {{"min", histogram.min_}, {"max", histogram.max_}, {"buckets", std::move(buckets)}};
}

void from_json(const Json& json, Histogram& histogram) {
  histogram = {};
  for (const Json& bucket : json.at("buckets")) {
    histogram.add(bucket.at(0).get<std::uint64_t>(), bucket.at(1).get<std::uint64_t>());
  }
  histogram.min_ = std::min(histogram.min_, json.at("min").get<std::uint64_t>());
  histogram.max_ = std::max(histogram.max_, json.at("max").get<std::uint64_t>());
}

}  // namespace shakedown

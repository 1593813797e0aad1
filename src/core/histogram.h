#pragma once

#include <cstdint>
#include <vector>

#include "core/fields.h"

namespace shakedown {

// Counts whole numbers in under 250 kB, however many there are. The least and the greatest are
// exact; a percentile is within 0.1% of the sample that it stands for.
class Histogram {
 public:
  struct Bucket {
    std::uint64_t value = 0;
    std::uint64_t count = 0;
  };

  void add(std::uint64_t value, std::uint64_t times = 1);
  void merge(const Histogram& other);

  std::uint64_t samples() const { return samples_; }
  // These three need a sample.
  std::uint64_t min() const { return min_; }
  std::uint64_t max() const { return max_; }
  std::uint64_t nearest_rank(unsigned percent) const;
  // Those that hold samples, in rising order.
  std::vector<Bucket> buckets() const;

  bool operator==(const Histogram&) const = default;

  friend void to_json(Json& json, const Histogram& histogram);
  friend void from_json(const Json& json, Histogram& histogram);

 private:
  std::vector<std::uint64_t> counts_;
  std::uint64_t samples_ = 0;
  std::uint64_t min_ = 0;
  std::uint64_t max_ = 0;
};

}  // namespace shakedown

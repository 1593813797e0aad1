#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "records/trace.h"

namespace shakedown::formats {

// The members of one event, as they are written.
struct TraceEvent {
  std::string_view phase;
  std::string_view category;
  std::string_view name;
  std::string_view start;
  std::string_view duration;
  std::string_view args;
};

// From and to, in whole nanoseconds: a double cannot hold a fraction of 10^15 microseconds.
using TraceSpan = std::pair<std::int64_t, std::int64_t>;

// Adds up the complete events of a trace, in any order.
class TraceTally {
 public:
  // Throws a bad-input Error, without a place, at a time that cannot be right.
  void add(const TraceEvent& event);
  bool empty() const { return events_ == 0; }
  void finish(TraceSummary& summary);

 private:
  struct Calls {
    std::vector<TraceSpan> spans;
    std::map<std::tuple<std::string, std::optional<std::uint64_t>, std::optional<std::string>,
                        std::optional<std::int64_t>>,
             TracedCollective>
        kinds;

    void add(const TracedCollective& call, TraceSpan span);
  };

  std::size_t events_ = 0;
  std::set<std::string, std::less<>> step_names_;
  std::vector<TraceSpan> steps_;
  std::vector<TraceSpan> compute_;
  std::vector<TraceSpan> copies_;
  Calls nccl_;
  Calls gloo_;
  std::optional<std::uint64_t> input_bytes_;
  std::optional<std::string> unknown_type_;
};

}  // namespace shakedown::formats

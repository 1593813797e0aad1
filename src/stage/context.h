#pragma once

#include <any>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "job/run.h"
#include "options/setting.h"
#include "records/placement.h"
#include "records/trace.h"
#include "topology/job_shape.h"

namespace shakedown::stage {

// The options of the stages that are turned on. Each stage has a type of its own, by which it and
// others find them.
class Options {
 public:
  void turn_on(const std::string& stage, std::any options) {
    by_stage_[stage] = std::move(options);
  }
  bool is_on(const std::string& stage) const { return by_stage_.contains(stage); }

  // Nothing where that stage is turned off.
  template <typename T>
  std::optional<T> find() const {
    for (const auto& [stage, options] : by_stage_) {
      if (const T* found = std::any_cast<T>(&options)) return *found;
    }
    return std::nullopt;
  }

  template <typename T>
  T or_default() const {
    return find<T>().value_or(T{});
  }

 private:
  std::map<std::string, std::any> by_stage_;
};

// A Stage::read_options for a type that has a settings_of().
template <typename T>
std::any read_settings(const std::optional<OptionValue>& table) {
  T options;
  if (table) read_table(settings_of(options), *table, {"enabled"});
  return options;
}

struct Placements {
  std::optional<Placement> baseline;
  Placement candidate;
  // All that the sides were drawn from.
  Hosts known;

  // The baseline first.
  std::vector<Placement> sides() const;
  // Each host of either side, once.
  Hosts hosts() const;
};

// What the job sees on either side, and needs no placeholder filled.
Environment env_of_both_sides(const Placements& placements);

// The job that the hosts are meant for, so that a stage can measure what it needs.
struct IntendedJob {
  job::JobSpec spec;
  topology::JobShape shape;
  // Of traces that the user gave.
  std::optional<JobProfile> profile;
};

// `env`, and the Python that the job's command names, so that the job's own NCCL is found.
Environment with_job_python(Environment env, const job::JobSpec& job);

// All that a stage may know of the arrangement that runs it. It holds secrets, and is never stored.
struct Context {
  Placements placements;
  // What the hosts are, where they are not real: "an emulated lab", "loopback".
  std::optional<std::string> stand_in;
  IntendedJob job;
  Options options;
  // What a healthy host's link carries, where the user has said.
  std::optional<Bandwidth> host_rate;
};

// What AWS gives one TCP connection between zones.
constexpr Bandwidth assumed_stream_rate{5e9};

// About the most that one host sends on so many connections.
double most_sent_bytes_per_s(const Context& context, int streams);

}  // namespace shakedown::stage

#include "collective/sweep.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <span>

#include "collective/check.h"

namespace shakedown::collective {
namespace {

// So that a median means something, however slow the calls are.
constexpr int fewest_iterations = 3;
constexpr int most_warmup_calls = 5;
constexpr double warmup_share_of_time = 0.1;
constexpr int calls_for_jitter = 1000;
// With fewer, it is likelier than 1 in 20 that no call at all reached the true p99.
constexpr int fewest_calls_for_jitter = 300;

// Makes so many calls, and gives every rank the same time for each.
using TimeCalls = std::function<std::vector<double>(int)>;

double calls_that_fit(const std::vector<double>& times_s, Seconds limit) {
  const double spent_s = std::accumulate(times_s.begin(), times_s.end(), 1e-9);
  return static_cast<double>(times_s.size()) * limit.count() / spent_s;
}

// The first calls open connections and touch pages.
void warm_up(const TimeCalls& time_calls, Seconds time_per_size) {
  double spent_s = 0;
  for (int i = 0; i < most_warmup_calls; ++i) {
    spent_s += time_calls(1).front();
    if (Seconds{spent_s} > time_per_size * warmup_share_of_time) return;
  }
}

// Adds to `times_s` until they are `iterations` or fill `limit`, but makes them at least three.
// In batches, between which the ranks agree on how many more calls fit in the time.
std::vector<double> time_more_calls(const TimeCalls& time_calls, std::vector<double> times_s,
                                    int iterations, Seconds limit) {
  if (times_s.empty()) times_s = time_calls(std::min(fewest_iterations, iterations));
  while (true) {
    const double wanted = std::min<double>(calls_that_fit(times_s, limit), iterations);
    const auto batch = static_cast<int>(wanted - static_cast<double>(times_s.size()));
    if (batch <= 0) return times_s;
    const std::vector<double> more_s = time_calls(batch);
    times_s.insert(times_s.end(), more_s.begin(), more_s.end());
  }
}

Distribution in_microseconds(std::vector<double> times_s) {
  for (double& time : times_s) time *= 1e6;
  return distribution_of(std::move(times_s)).value_or(Distribution{});
}

double algbw_gb_per_s(const Call& call, const Distribution& time_us) {
  if (time_us.median <= 0) return 0;
  return static_cast<double>(call.size_bytes()) / time_us.median / 1e3;
}

bool has_jitter(Operation operation) {
  return operation == Operation::all_reduce || operation == Operation::all_to_all;
}

bool is_call_of_job(const Call& call, const SweepSpec& spec) {
  return std::ranges::any_of(spec.job_calls, [&](const SizedCall& own) {
    return make_call_of_at_least(own.collective, own.size_bytes, call.ranks) == call;
  });
}

// This rank's group of one kind.
struct OwnGroup {
  std::unique_ptr<GroupCommunicator> communicator;
  Call call;
  GroupRow row;
};

OwnGroup join_group(GroupCommunicator& world, const GroupSpec& spec) {
  OwnGroup group{.communicator = world.split(group_members(spec, world.rank()))};
  const int ranks = group.communicator->ranks();
  group.call = make_call_of_at_least(spec.call.collective, spec.call.size_bytes, ranks);
  group.row = {.group = spec.name,
               .collective = name_of(group.call),
               .size_bytes = group.call.size_bytes(),
               .ranks = ranks,
               .groups = world.ranks() / ranks};
  prepare_buffers(*group.communicator, group.call.elements());
  return group;
}

// Every rank starts its groups in the same order, which keeps NCCL from deadlock.
std::vector<double> one_round_s(GroupCommunicator& world, std::span<OwnGroup> groups) {
  world.barrier();
  for (OwnGroup& group : groups) group.communicator->start(group.call);
  std::vector<std::optional<double>> finished(groups.size());
  while (std::ranges::count(finished, std::optional<double>()) > 0) {
    for (std::size_t i = 0; i < groups.size(); ++i) {
      if (!finished[i]) finished[i] = groups[i].communicator->finished_in_s();
    }
  }
  std::vector<double> times_s(groups.size());
  std::ranges::transform(finished, times_s.begin(), [](auto time) { return time.value_or(0); });
  return world.max_over_ranks(std::move(times_s));
}

// One distribution for each of the groups, which run at once.
std::vector<Distribution> time_groups_us(GroupCommunicator& world, std::span<OwnGroup> groups,
                                         const SweepSpec& spec) {
  std::vector<std::vector<double>> times_s(groups.size());
  const TimeCalls rounds = [&](int count) {
    std::vector<double> longest_s;
    for (int round = 0; round < count; ++round) {
      const std::vector<double> each_s = one_round_s(world, groups);
      for (std::size_t i = 0; i < groups.size(); ++i) times_s[i].push_back(each_s[i]);
      longest_s.push_back(std::ranges::max(each_s));
    }
    return longest_s;
  };
  warm_up(rounds, spec.time_per_size);
  for (std::vector<double>& of_warm_up : times_s) of_warm_up.clear();
  for (OwnGroup& group : groups) group.communicator->zero_output(group.call.output_elements());
  time_more_calls(rounds, {}, spec.iterations, spec.time_per_size);

  std::vector<Distribution> times_us;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    GroupCommunicator& own = *groups[i].communicator;
    const std::uint64_t in_group = count_wrong(own, groups[i].call);
    const std::uint64_t wrong = world.sum_over_ranks(own.rank() == 0 ? in_group : 0);
    groups[i].row.wrong = std::max(groups[i].row.wrong, wrong);
    times_us.push_back(in_microseconds(times_s[i]));
  }
  return times_us;
}

}  // namespace

std::vector<Call> sweep_calls(const SweepSpec& spec, int ranks) {
  std::vector<Operation> operations = spec.collectives;
  std::map<Operation, std::set<std::uint64_t>> sizes;
  for (const Operation operation : operations) {
    for (const std::uint64_t size : spec.sizes_bytes) {
      sizes[operation].insert(make_call(operation, size, ranks).size_bytes());
    }
  }
  for (const auto& [operation, size] : spec.job_calls) {
    if (std::ranges::count(operations, operation) == 0) operations.push_back(operation);
    sizes[operation].insert(make_call_of_at_least(operation, size, ranks).size_bytes());
  }
  std::vector<Call> calls;
  for (const Operation operation : operations) {
    sizes[operation].erase(0);
    for (const std::uint64_t size : sizes[operation])
      calls.push_back(make_call(operation, size, ranks));
  }
  return calls;
}

CollectiveRow measure_row(Communicator& communicator, const Call& call, const SweepSpec& spec,
                          Seconds jitter_time) {
  const TimeCalls slowest_rank_s = [&](int iterations) {
    return communicator.max_over_ranks(communicator.time(call, iterations));
  };
  communicator.zero_output(call.output_elements());
  warm_up(slowest_rank_s, spec.time_per_size);
  const std::uint64_t wrong_in_warmup = count_wrong(communicator, call);

  communicator.zero_output(call.output_elements());
  std::vector<double> times_s =
      time_more_calls(slowest_rank_s, {}, spec.iterations, spec.time_per_size);
  if (calls_that_fit(times_s, jitter_time) >= fewest_calls_for_jitter) {
    times_s = time_more_calls(slowest_rank_s, std::move(times_s), calls_for_jitter, jitter_time);
  }
  const Distribution time_us = in_microseconds(std::move(times_s));
  CollectiveRow row{.collective = name_of(call),
                    .size_bytes = call.size_bytes(),
                    .ranks = call.ranks,
                    .time_us = time_us,
                    .algbw_gb_per_s = algbw_gb_per_s(call, time_us),
                    .busbw_gb_per_s = algbw_gb_per_s(call, time_us) * call.bus_factor(),
                    .wrong = std::max(wrong_in_warmup, count_wrong(communicator, call))};
  if (has_jitter(call.operation) && time_us.p99 && time_us.samples >= fewest_calls_for_jitter &&
      time_us.median > 0) {
    row.jitter_ratio = *time_us.p99 / time_us.median;
  }
  return row;
}

void run_sweep(Communicator& communicator, const SweepSpec& spec,
               const std::function<void(const CollectiveRow&)>& on_row) {
  const std::vector<Call> calls = sweep_calls(spec, communicator.ranks());
  if (calls.empty()) return;
  prepare_buffers(communicator, std::ranges::max(calls, {}, &Call::elements).elements());
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const Call& call = calls[i];
    const bool is_smallest = i == 0 || calls[i - 1].operation != call.operation;
    const bool runs_on = has_jitter(call.operation) && (is_smallest || is_call_of_job(call, spec));
    on_row(measure_row(communicator, call, spec, runs_on ? spec.jitter_time : Seconds{0}));
  }
}

std::vector<int> group_members(const GroupSpec& group, int rank) {
  std::vector<int> members{rank};
  for (const GroupAxis& axis : group.axes) {
    const int own_place = rank / axis.stride % axis.size;
    std::vector<int> wider;
    for (const int member : members) {
      for (int place = 0; place < axis.size; ++place) {
        wider.push_back(member + (place - own_place) * axis.stride);
      }
    }
    members = std::move(wider);
  }
  std::ranges::sort(members);
  return members;
}

void run_groups(GroupCommunicator& world, const SweepSpec& spec,
                const std::function<void(const GroupRow&)>& on_row) {
  std::vector<OwnGroup> groups;
  for (const GroupSpec& kind : spec.groups) {
    OwnGroup& group = groups.emplace_back(join_group(world, kind));
    group.row.time_us = time_groups_us(world, {&group, 1}, spec).front();
    group.row.busbw_gb_per_s =
        algbw_gb_per_s(group.call, group.row.time_us) * group.call.bus_factor();
    on_row(group.row);
  }
  if (groups.size() < 2) return;
  const std::vector<Distribution> together_us = time_groups_us(world, groups, spec);
  for (std::size_t i = 0; i < groups.size(); ++i) {
    GroupRow& row = groups[i].row;
    row.together_time_us = together_us[i];
    row.together_ratio = together_us[i].median / row.time_us.median;
    on_row(row);
  }
}

std::size_t group_reports(const SweepSpec& spec) {
  return spec.groups.size() * (spec.groups.size() < 2 ? 1 : 2);
}

}  // namespace shakedown::collective

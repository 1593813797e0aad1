#include "collective/groups.h"

#include <algorithm>
#include <span>

#include "collective/check.h"
#include "collective/timing.h"

namespace shakedown::collective {
namespace {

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

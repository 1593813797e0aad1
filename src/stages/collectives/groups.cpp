#include "stages/collectives/groups.h"

#include <fmt/format.h>

#include <algorithm>

#include "collective/groups.h"
#include "core/error.h"
#include "topology/sizes.h"

namespace shakedown::collectives {
namespace {

using collective::GroupAxis;
using collective::GroupSpec;
using topology::Dimension;

topology::Plan plan_of_groups(const GroupRequest& request, const Hosts& hosts) {
  const auto given = [&](const std::string& kind, std::int64_t otherwise) -> std::int64_t {
    return request.sizes.contains(kind) ? request.sizes.at(kind) : otherwise;
  };
  const std::int64_t ranks = total_slots(hosts);
  const auto rest = [&](std::int64_t a, std::int64_t b, std::int64_t c) {
    return std::max<std::int64_t>(1, ranks / a / b / c);
  };
  const bool has_dp = request.sizes.contains("dp");
  topology::Plan plan{.tp = given("tp", has_dp ? 1 : hosts.at(0).slots),
                      .cp = given("cp", 1),
                      .ep = given("ep", 1)};
  plan.pp = given("pp", has_dp ? rest(plan.tp, plan.cp, given("dp", 1)) : 1);
  plan.dp = given("dp", rest(plan.tp, plan.cp, plan.pp));
  plan.dimensions = request.order;
  const double product =
      static_cast<double>(plan.tp * plan.cp) * static_cast<double>(plan.pp * plan.dp);
  if (product != static_cast<double>(ranks)) {
    throw bad_input({},
                    fmt::format("tp {} x cp {} x pp {} x dp {} is {:.0f}, but there are {} ranks",
                                plan.tp, plan.cp, plan.pp, plan.dp, product, ranks),
                    "change the sizes, or give each host its slots");
  }
  if (ranks / plan.pp % plan.ep != 0) {
    throw bad_input({},
                    fmt::format("ep {} does not divide the {} ranks of a pipeline stage", plan.ep,
                                ranks / plan.pp),
                    "change the sizes");
  }
  return plan;
}

GroupAxis axis_of(const topology::Plan& plan, Dimension dimension, std::int64_t size) {
  return {static_cast<int>(topology::stride_of(plan, dimension)), static_cast<int>(size)};
}

// Expert layers lay a stage's ranks out afresh, with no context dimension, and with no tensor
// dimension either where the experts need those ranks too.
GroupAxis expert_axis_of(topology::Plan plan) {
  const std::int64_t stage_ranks = plan.tp * plan.cp * plan.dp;
  if (stage_ranks % (plan.tp * plan.ep) != 0) plan.tp = 1;
  plan.cp = 1;
  plan.dp = stage_ranks / plan.tp / plan.ep;
  return axis_of(plan, Dimension::expert, plan.ep);
}

int ranks_in_group(const GroupSpec& group) {
  int ranks = 1;
  for (const GroupAxis& axis : group.axes) ranks *= axis.size;
  return ranks;
}

bool could_be_made_in(const JobCall& call, const GroupSpec& group) {
  if (group.name == "pipeline") return call.collective.starts_with("send");
  if (call.ranks != ranks_in_group(group) || group.name == "context") return false;
  return collective::operation_among(collective::swept_operations, call.collective) &&
         (call.collective == "all_to_all") == (group.name == "expert");
}

// A trace gives a group's size but not its kind. Gradients are the largest calls of a step.
void take_call_of_job(GroupSpec& group, std::vector<JobCall> calls) {
  std::erase_if(calls, [&](const JobCall& call) { return !could_be_made_in(call, group); });
  if (calls.empty()) return;
  const JobCall own = group.name == "data" ? std::ranges::max(calls, {}, &JobCall::size_bytes)
                                           : std::ranges::max(calls, {}, &JobCall::calls_per_step);
  if (group.name != "pipeline")
    group.call.collective = collective::parse_collective(own.collective);
  group.call.size_bytes = own.size_bytes;
}

}  // namespace

std::vector<GroupSpec> lay_out_groups(const GroupRequest& request, const Hosts& hosts,
                                      const JobCalls& job) {
  const topology::Plan plan = plan_of_groups(request, hosts);
  const GroupAxis context = axis_of(plan, Dimension::context, plan.cp);
  // Gradients are reduced over the context and data dimensions together.
  std::vector<GroupSpec> groups = {
      {"tensor", {axis_of(plan, Dimension::tensor, plan.tp)}, {Operation::all_reduce}},
      {"context", {context}, {Operation::send_recv}},
      {"expert", {expert_axis_of(plan)}, {Operation::all_to_all}},
      {"data", {context, axis_of(plan, Dimension::data, plan.dp)}, {Operation::all_reduce}},
      {"pipeline", {axis_of(plan, Dimension::pipeline, plan.pp)}, {Operation::send_recv}}};
  std::erase_if(groups, [](const GroupSpec& group) { return ranks_in_group(group) == 1; });
  for (GroupSpec& group : groups) {
    group.call.size_bytes = request.size ? request.size->count : request.fallback_bytes;
    if (!request.size) take_call_of_job(group, job.calls);
  }
  return groups;
}

void count_crossings(std::vector<GroupRow>& rows, const std::vector<GroupSpec>& groups,
                     const RankMap& ranks) {
  const bool zones_are_known =
      std::ranges::all_of(ranks, [](const Rank& rank) { return rank.zone.has_value(); });
  for (GroupRow& row : rows) {
    const GroupSpec& kind = *std::ranges::find(groups, row.group, &GroupSpec::name);
    int across_zones = 0;
    for (const Rank& first : ranks) {
      const auto is_first_along = [&](const GroupAxis& axis) {
        return first.rank / axis.stride % axis.size == 0;
      };
      if (!std::ranges::all_of(kind.axes, is_first_along)) continue;
      const std::vector<int> members = collective::group_members(kind, first.rank);
      const auto differs_in = [&](auto field) {
        return std::ranges::any_of(members, [&](int member) {
          return ranks.at(static_cast<std::size_t>(member)).*field != first.*field;
        });
      };
      if (differs_in(&Rank::host)) ++row.groups_across_hosts;
      if (differs_in(&Rank::zone)) ++across_zones;
    }
    if (zones_are_known) row.groups_across_zones = across_zones;
  }
}

}  // namespace shakedown::collectives

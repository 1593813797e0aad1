#include "stages/collectives/of_job.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "collective/call.h"
#include "collective/sweep.h"
#include "core/error.h"
#include "formats/nccl/nccl_log_reader.h"
#include "formats/prefixed_document.h"
#include "formats/trace/trace_reader.h"
#include "topology/sizes.h"

namespace shakedown::collectives {
namespace {

constexpr std::size_t most_job_calls_kept = 32;
constexpr std::size_t most_job_calls_swept = 8;

bool names_traces(const std::string& path) {
  return std::filesystem::is_directory(path) ||
         formats::is_trace(formats::open_document(path).head());
}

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

JobCalls job_calls_of(const collective::ReplaySpec& replay) {
  JobCalls job{.source = "step replay"};
  for (const collective::ReplayCall& call : replay.calls) {
    job.calls.push_back({.collective = name_of(call.collective),
                         .size_bytes = call.size_bytes,
                         .calls_per_step = call.count});
  }
  return job;
}

JobCalls job_calls_of(const JobProfile& profile) {
  JobCalls job{.source = "the job's trace"};
  const TraceSummary& trace = profile.traces.at(0);
  for (const TracedCollective& kind : trace.collectives) {
    if (kind.size_bytes.value_or(0) == 0 || job.calls.size() == most_job_calls_kept) continue;
    JobCall call{.collective = kind.collective, .size_bytes = kind.size_bytes.value_or(0)};
    if (kind.group_size) call.ranks = static_cast<int>(*kind.group_size);
    if (trace.steps > 0 && trace.complete) {
      call.calls_per_step = static_cast<double>(kind.calls) / static_cast<double>(trace.steps);
    }
    job.calls.push_back(call);
  }
  return job;
}

JobCalls job_calls_in_logs(const std::vector<std::string>& paths) {
  formats::NcclLogReader reader{paths.empty() ? "" : paths.front()};
  for (const std::string& path : paths) {
    TextSource text{path};
    reader.feed(text);
  }
  const NcclLog& log = reader.log();
  JobCalls job{.source = "the job's NCCL log"};
  for (const NcclCollective& kind : log.collectives) {
    // A group of one copies, and uses no link.
    if (kind.size_bytes == 0 || kind.ranks == 1 || job.calls.size() == most_job_calls_kept)
      continue;
    job.calls.push_back({kind.collective, kind.size_bytes, kind.ranks});
  }
  return job;
}

JobCalls read_job_calls(const std::vector<std::string>& paths) {
  // Standard input cannot be looked at first and read afterwards.
  JobCalls job = paths.at(0) != "-" && names_traces(paths[0])
                     ? job_calls_of(formats::profile_of(formats::read_traces(paths)))
                     : job_calls_in_logs(paths);
  if (job.calls.empty()) {
    throw bad_input({paths[0]}, "it gives the size of no collective",
                    "give a PyTorch trace taken with record_shapes=True, or a log written under "
                    "NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,COLL");
  }
  return job;
}

std::vector<collective::SizedCall> calls_to_sweep(const JobCalls& job,
                                                  const std::vector<Operation>& operations) {
  std::vector<collective::SizedCall> calls;
  for (const JobCall& call : job.calls) {
    const auto operation = collective::operation_among(operations, call.collective);
    const bool is_new = std::ranges::none_of(calls, [&](const collective::SizedCall& other) {
      return other.collective == operation && other.size_bytes == call.size_bytes;
    });
    if (is_new && calls.size() < most_job_calls_swept && operation) {
      calls.push_back({*operation, call.size_bytes});
    }
  }
  return calls;
}

void mark_job_calls(CollectiveSweep& sweep, JobCalls job) {
  for (JobCall& call : job.calls) {
    call.row_size_bytes.reset();
    for (const CollectiveRow& row : sweep.rows) {
      if (row.collective != call.collective) continue;
      const collective::Call rounded = collective::make_call_of_at_least(
          collective::parse_collective(call.collective), call.size_bytes, row.ranks);
      if (rounded.size_bytes() == row.size_bytes) call.row_size_bytes = row.size_bytes;
    }
  }
  sweep.job = std::move(job);
}

std::vector<GroupSpec> lay_out_groups(const GroupRequest& request, const Hosts& hosts,
                                      const JobCalls& job) {
  const topology::Plan plan = plan_of_groups(request, hosts);
  const GroupAxis expert{static_cast<int>(topology::expert_stride_of(plan)),
                         static_cast<int>(plan.ep)};
  const GroupAxis context = axis_of(plan, Dimension::context, plan.cp);
  // Gradients are reduced over the context and data dimensions together.
  std::vector<GroupSpec> groups = {
      {"tensor", {axis_of(plan, Dimension::tensor, plan.tp)}, {Operation::all_reduce}},
      {"context", {context}, {Operation::send_recv}},
      {"expert", {expert}, {Operation::all_to_all}},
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

#include "stages/collectives/of_job.h"

#include <algorithm>
#include <filesystem>

#include "collective/call.h"
#include "formats/nccl/nccl_log_reader.h"
#include "formats/prefixed_document.h"
#include "formats/trace/trace_profile.h"
#include "formats/trace/trace_reader.h"

namespace shakedown::collectives {
namespace {

constexpr std::size_t most_job_calls_kept = 32;
constexpr std::size_t most_job_calls_swept = 8;

bool names_traces(const std::string& path) {
  return std::filesystem::is_directory(path) ||
         formats::is_trace(formats::open_document(path).head());
}

JobCalls job_calls_in_logs(const std::vector<std::string>& paths) {
  formats::NcclLogReader reader{paths.front()};
  for (const std::string& path : paths) {
    TextSource text{path};
    reader.feed(text);
  }
  return job_calls_of(reader.log());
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

JobCalls job_calls_of(const NcclLog& log) {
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

}  // namespace shakedown::collectives

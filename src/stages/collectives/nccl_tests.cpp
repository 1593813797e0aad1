#include "stages/collectives/nccl_tests.h"

#include <fmt/format.h>

#include <algorithm>

#include "collective/sweep.h"
#include "collective/worker_protocol.h"
#include "core/text.h"
#include "fleet/mpi.h"
#include "formats/nccl/nccl_tests_reader.h"
#include "os/files.h"
#include "stages/collectives/curves.h"
#include "stages/collectives/watch.h"

namespace shakedown::collectives {
namespace {

using collective::Call;

// Before rounding, which would spoil the factor between one size and the next.
std::uint64_t size_asked_for(const Call& call, const collective::SweepSpec& spec) {
  const auto asked = std::ranges::find_if(spec.sizes_bytes, [&](std::uint64_t size) {
    return collective::make_call(call.operation, size, call.ranks) == call;
  });
  return asked == spec.sizes_bytes.end() ? call.size_bytes() : *asked;
}

bool can_go_on_to(const NcclTestsStart& start, const Call& call, std::uint64_t size_bytes) {
  if (start.calls.back().operation != call.operation || size_bytes % start.last_bytes != 0)
    return false;
  return start.calls.size() == 1 || size_bytes / start.last_bytes == start.factor;
}

std::vector<std::string> nccl_tests_command(const collective::SweepSpec& spec,
                                            const NcclTestsStart& start, int gpus) {
  const std::string program =
      replace_all(name_of(start.calls[0]), "all_to_all", "alltoall") + "_perf";
  // -a 3 reports the slowest rank, and -c 1 checks the results.
  std::vector<std::string> words =
      shell_words(fmt::format("-b {} -e {} -f {} -g {} -n {} -a 3 -c 1", start.first_bytes,
                              start.last_bytes, start.factor, gpus, spec.iterations));
  words.insert(words.begin(), os::Path(spec.nccl_tests_folder) / program);
  return words;
}

// Adds a line to a program's `output`, and reads all of that anew.
void follow_nccl_tests(const std::string& line, const Call& call, std::string& output,
                       CollectiveSweep& sweep) {
  if (contains(line, " NCCL INFO ") && !contains(line, "float")) return;
  output += line + "\n";
  if (line.starts_with('#') || !formats::claims_nccl_tests(output)) return;
  TextSource text = TextSource::from_string("nccl-tests", output);
  std::vector<NcclTestsRun> runs = formats::read_nccl_tests(text).runs;
  if (std::ranges::all_of(runs, [](const auto& run) { return run.rows.empty(); })) return;
  const auto in_group = std::ranges::count(runs[0].devices, 0, &NcclTestsDevice::group);
  if (runs.size() > 1 || in_group != call.ranks) {
    sweep.failure = fmt::format("nccl-tests did not join the {} ranks in one group", call.ranks);
    sweep.next_step = "build it with MPI=1 against these hosts' MPI, and unset NCCL_TESTS_SPLIT";
    return;
  }
  runs[0].collective = name_of(call);
  sweep.rows = sweep_of(runs, "").rows;
}

std::unique_ptr<fleet::Gang> start_nccl_tests(fleet::Fleet& fleet, const Placement& placement,
                                              const collective::SweepSpec& spec,
                                              const NcclTestsStart& start) {
  const Host& first = placement.hosts.front();
  const int gpus = placement.hosts.size() == 1 ? first.slots : 1;
  std::vector<std::string> words = {"escort", "--ranks", std::to_string(gpus), "--"};
  std::ranges::copy(nccl_tests_command(spec, start, gpus), std::back_inserter(words));
  if (placement.hosts.size() > 1) return fleet::start_under_mpirun(fleet, placement, words);
  words.insert(words.begin(), fleet.facts(first.name).executable);
  Environment env = placement.env;
  env[collective::host_variable] = first.name;
  auto gang = std::make_unique<fleet::Gang>(fleet);
  gang->start(first.name, {.argv = words, .env = env}, "nccl-tests");
  return gang;
}

}  // namespace

std::vector<NcclTestsStart> nccl_tests_starts(const collective::SweepSpec& spec, int ranks) {
  std::vector<NcclTestsStart> starts;
  for (const Call& call : collective::sweep_calls(spec, ranks)) {
    const std::uint64_t size = size_asked_for(call, spec);
    const auto start = std::ranges::find_if(
        starts, [&](const NcclTestsStart& each) { return can_go_on_to(each, call, size); });
    if (start == starts.end()) {
      starts.push_back({.first_bytes = size, .last_bytes = size, .calls = {call}});
      continue;
    }
    start->factor = size / start->last_bytes;
    start->last_bytes = size;
    start->calls.push_back(call);
  }
  return starts;
}

CollectiveSweep drive_nccl_tests(fleet::Fleet& fleet, const Placement& placement,
                                 const collective::SweepSpec& spec, Seconds stall_limit) {
  const int ranks = total_slots(placement.hosts);
  const std::vector<Call> all_calls = collective::sweep_calls(spec, ranks);
  CollectiveSweep sweep;
  for (const NcclTestsStart& start : nccl_tests_starts(spec, ranks)) {
    std::string output;
    const SweepCourse course{.library = "nccl-tests",
                             .through_mpirun = placement.hosts.size() > 1,
                             .calls = start.calls,
                             .read_line = [&](const std::string& line, CollectiveSweep& part) {
                               follow_nccl_tests(line, start.calls[0], output, part);
                             }};
    const auto gang = start_nccl_tests(fleet, placement, spec, start);
    const std::vector<CollectiveRow> earlier = std::move(sweep.rows);
    sweep = watch_sweep(fleet, *gang, placement.hosts, course, stall_limit);
    sweep.rows.insert(sweep.rows.begin(), earlier.begin(), earlier.end());
    if (sweep.failure) break;
  }
  std::ranges::stable_sort(sweep.rows, {}, [&](const CollectiveRow& row) {
    return std::pair{std::ranges::find(all_calls, row.collective, collective::name_of),
                     row.size_bytes};
  });
  return sweep;
}

}  // namespace shakedown::collectives

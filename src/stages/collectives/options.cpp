#include "stages/collectives/options.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <set>

#include "core/text.h"
#include "stages/collectives/of_job.h"

namespace shakedown::collectives {
namespace {

using collective::SweepSpec;

std::vector<OptionValue> items_of_sweep_list(const OptionValue& list) {
  if (list.items().empty()) {
    throw list.wrong("is empty", "to skip the stage, write enabled = false");
  }
  return list.items();
}

void set_ops(SweepRecipe& sweep, const OptionValue& list) {
  std::vector<Operation>& ops = sweep.spec.collectives;
  ops.clear();
  for (const OptionValue& item : items_of_sweep_list(list)) {
    const Operation op = item.parsed(collective::parse_collective);
    if (std::ranges::count(ops, op) == 0) ops.push_back(op);
  }
}

void set_sizes(SweepRecipe& sweep, const OptionValue& list) {
  std::set<std::uint64_t> sizes;
  for (const OptionValue& item : items_of_sweep_list(list)) {
    for (const std::uint64_t size : item.parsed(collective::parse_sizes)) sizes.insert(size);
  }
  sweep.spec.sizes_bytes.assign(sizes.begin(), sizes.end());
  sweep.sizes_are_open = false;
}

void set_time_per_size(SweepRecipe& sweep, const OptionValue& time) {
  sweep.spec.time_per_size = time.positive_duration();
  sweep.spec.jitter_time *= sweep.spec.time_per_size.count();
}

// No more calls than these are timed. After a flag they are all made, however long they take.
void set_iterations(SweepRecipe& sweep, const OptionValue& count) {
  sweep.spec.iterations = count.count();
  sweep.spec.jitter_time = Seconds{0};
  if (count.is_flag()) sweep.spec.time_per_size = Seconds{1e9};
}

void set_stall_limit(SweepRecipe& sweep, const OptionValue& time) {
  sweep.stall_limit = time.duration();
  if (sweep.stall_limit > Seconds{0}) return;
  throw time.wrong("must be longer than 0", "give a time such as 60s");
}

void set_nccl_tests(SweepRecipe& sweep, const OptionValue& folder) {
  SweepSpec& spec = sweep.spec;
  if (spec.backend == Backend::mpi || spec.backend == Backend::nccl) {
    throw folder.wrong("is of no use to the " + name_of(spec.backend) + " backend",
                       "remove one of the two");
  }
  spec.backend = Backend::nccl_tests;
  spec.nccl_tests_folder = folder.path().string();
}

void set_nccl_logs(SweepRecipe& sweep, const OptionValue& logs) {
  std::vector<std::string> paths;
  for (const OptionValue& item : logs.items()) {
    if (!std::filesystem::exists(item.path())) {
      throw item.wrong("names no file at " + item.path().string(), "name a log on this machine");
    }
    paths.push_back(item.path().string());
  }
  if (paths.empty()) throw logs.wrong("is empty", "name a log, or remove the key");
  sweep.job = read_job_calls(paths);
  sweep.spec.job_calls = calls_to_sweep(sweep.job, sweep.spec.collectives);
}

}  // namespace

SettingList settings_of(SweepRecipe& sweep) {
  const auto by = [&sweep](auto set) { return std::bind_front(set, std::ref(sweep)); };
  return {
      {"ops",
       {"NAMES", by(set_ops), join(collective::operation_names(sweep.spec.collectives), ","), true},
       "The collectives to time"},
      {"sizes",
       {"SIZES", by(set_sizes), usual_sizes},
       "A doubling range, a range with a factor (8B..1GiB:4), or a list"},
      {"time_per_size",
       {"TIME", by(set_time_per_size), "1s"},
       "Fewer calls are made where they would take longer",
       Scope::recipe_only},
      {"iterations",
       {"N", by(set_iterations), std::to_string(sweep.spec.iterations)},
       "Timed calls at each size; unless given, no more than fit in a second, and more for jitter"},
      {"jitter_time", as_time(sweep.spec.jitter_time), "For each row that runs on for its jitter",
       Scope::recipe_only},
      {"backend", as_name(sweep.spec.backend),
       "mpi, nccl, nccl-tests, or auto: nccl where there are GPUs"},
      {"nccl_tests",
       {"DIR", by(set_nccl_tests)},
       "Where the hosts have all_reduce_perf and the rest, if not on PATH"},
      {"nccl_log",
       {"FILE", by(set_nccl_logs)},
       "NCCL's logs of an earlier run, for the job's own sizes",
       Scope::recipe_only},
      {"short_run", as_count(sweep.short_run_steps, 0),
       "Steps of the run that finds those sizes, or 0 for none", Scope::recipe_only},
      {"groups", as_switch(sweep.runs_groups), "Also time the groups of job.parallel",
       Scope::recipe_only},
      {"group_size", as_size(sweep.group_size),
       "Of each group's call; by default the job's, or the largest size"},
      {"stall_limit",
       {"TIME", by(set_stall_limit), "2min"},
       "The longest wait for the next row",
       Scope::both,
       "--timeout"}};
}

}  // namespace shakedown::collectives

#include <algorithm>

#include "collective/sweep.h"
#include "pilot/recipe_tables.h"
#include "stages/collectives/of_job.h"

namespace shakedown::pilot {
namespace {

void read_sweep_backend(const OptionValue& table, collective::SweepSpec& spec) {
  const std::optional<OptionValue> backend = table.find("backend");
  if (backend) spec.backend = backend->choice(collective::all_backends);
  if (const auto folder = table.find("nccl_tests")) {
    if (backend && spec.backend != collective::backend::nccl_tests) {
      throw folder->wrong("is of no use to the " + spec.backend + " backend",
                          "remove one of the two");
    }
    spec.backend = collective::backend::nccl_tests;
    spec.nccl_tests_folder = folder->path().string();
  }
}

void read_sweep_effort(const OptionValue& table, SweepRecipe& sweep) {
  if (const auto time = table.find("time_per_size")) {
    sweep.spec.time_per_size_s = time->positive_duration().count();
    sweep.spec.jitter_time_s *= sweep.spec.time_per_size_s;
  }
  if (const auto iterations = table.find("iterations")) {
    sweep.spec.iterations = iterations->count();
    sweep.spec.jitter_time_s = 0;
  }
  if (const auto time = table.find("jitter_time"))
    sweep.spec.jitter_time_s = time->duration().count();
  if (const auto limit = table.find("stall_limit")) sweep.stall_limit = limit->positive_duration();
}

void read_sweep_job(const OptionValue& table, SweepRecipe& sweep) {
  if (const auto logs = table.find("nccl_log")) {
    std::vector<std::string> paths;
    for (const OptionValue& item : logs->items()) {
      if (!std::filesystem::exists(item.path())) {
        throw item.wrong("names no file at " + item.path().string(), "name a log on this machine");
      }
      paths.push_back(item.path().string());
    }
    if (paths.empty()) throw logs->wrong("is empty", "name a log, or remove the key");
    sweep.job = collectives::read_job_calls(paths);
    sweep.spec.job_calls = collectives::calls_to_sweep(sweep.job, sweep.spec.collectives);
  }
  if (const auto steps = table.find("short_run")) sweep.short_run_steps = steps->count(0);
  if (const auto groups = table.find("groups")) sweep.runs_groups = groups->boolean();
  if (const auto size = table.find("group_size")) sweep.group_size_bytes = size->size().count;
}

}  // namespace

std::optional<SweepRecipe> read_collectives_table(const std::optional<OptionValue>& table) {
  SweepRecipe sweep;
  sweep.spec.sizes_bytes = collective::parse_sizes("8B..16MiB:8");
  sweep.spec.backend = collective::backend::automatic;
  sweep.spec.jitter_time_s = collective::usual_jitter_time_s;
  if (!table) return sweep;
  table->allow_only({"enabled", "ops", "sizes", "iterations", "time_per_size", "jitter_time",
                     "stall_limit", "backend", "nccl_tests", "nccl_log", "short_run", "groups",
                     "group_size"});
  if (const auto ops = table->find("ops")) {
    sweep.spec.collectives.clear();
    for (const OptionValue& item : items_of_stage_list(*ops)) {
      const std::string name = item.parsed(collective::parse_collective);
      if (std::ranges::count(sweep.spec.collectives, name) == 0)
        sweep.spec.collectives.push_back(name);
    }
  }
  if (const auto sizes = table->find("sizes")) {
    sweep.sizes_are_open = false;
    sweep.spec.sizes_bytes.clear();
    for (const OptionValue& item : items_of_stage_list(*sizes)) {
      for (const std::uint64_t size : item.parsed(collective::parse_sizes)) {
        sweep.spec.sizes_bytes.push_back(size);
      }
    }
  }
  read_sweep_backend(*table, sweep.spec);
  read_sweep_effort(*table, sweep);
  read_sweep_job(*table, sweep);
  return stage_is_enabled(*table) ? std::optional(sweep) : std::nullopt;
}

}  // namespace shakedown::pilot

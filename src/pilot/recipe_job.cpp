#include "core/json.h"
#include "formats/steps/step_log_reader.h"
#include "pilot/placeholders.h"
#include "pilot/recipe_tables.h"
#include "pilot/recipe_trace.h"
#include "topology/place.h"

namespace shakedown::pilot {
namespace {

job::Window read_job_window(const OptionValue& value, std::int64_t fewest_steps) {
  if (value.json().is_number()) return value.integer(fewest_steps, 1'000'000'000);
  return fewest_steps == 0 ? value.duration() : value.positive_duration();
}

collective::ReplaySpec read_replay_table(const OptionValue& table) {
  table.allow_only({"compute", "collectives", "checkpoint_every", "checkpoint_size",
                    "tokens_per_step", "backend"});
  collective::ReplaySpec replay;
  replay.compute_s = table.need("compute", R"(compute = "200ms")").duration().count();
  const std::string example = R"(collectives = [{ op = "all_reduce", size = "256KiB" }])";
  const OptionValue calls = table.need("collectives", example);
  for (const OptionValue& call : calls.items()) {
    if (!call.json().is_object()) throw call.wrong("must be a table", "write " + example);
    call.allow_only({"op", "size", "count"});
    const OptionValue size = call.need("size", R"(size = "256KiB")");
    if (size.size().count == 0) throw size.wrong("must be above 0", "give the message's size");
    const std::optional<OptionValue> count = call.find("count");
    replay.calls.push_back(
        {call.need("op", R"(op = "all_reduce")").parsed(collective::parse_collective),
         size.size().count, count ? count->count() : 1});
  }
  if (replay.calls.empty()) {
    throw calls.wrong("is empty, so no step would use the network", "write " + example);
  }
  if (table.find("checkpoint_every") || table.find("checkpoint_size")) {
    replay.checkpoint_every = table.need("checkpoint_every", "checkpoint_every = 100").count();
    replay.checkpoint_bytes =
        table.need("checkpoint_size", R"(checkpoint_size = "1GB")").size().count;
  }
  if (const auto tokens = table.find("tokens_per_step"))
    replay.tokens_per_step = tokens->positive_number();
  if (const auto backend = table.find("backend")) {
    replay.backend = named<Backend>(backend->choice({"mpi", "nccl"})).value();
  }
  return replay;
}

void read_job_replay(const OptionValue& job, const OptionValue& replay, job::JobSpec& spec) {
  for (const char* key : {"command", "per", "step_file", "step_pattern", "step_clock"}) {
    if (const auto value = job.find(key)) {
      throw value->wrong("cannot stand beside [job.replay]", "remove one of the two");
    }
  }
  spec.work = read_replay_table(replay);
}

void read_job_command(const OptionValue& job, job::JobSpec& spec) {
  spec.work = read_command(job.need("command", R"(command = "...", or a [job.replay] table)"));
  if (const auto per = job.find("per")) {
    const std::string name = per->choice({"slot", "host", "job"});
    if (name != "slot") spec.per = name == "host" ? job::Per::host : job::Per::job;
  }
  if (const auto file = job.find("step_file")) spec.step_file = read_step_file(*file);
  if (const auto clock = job.find("step_clock")) spec.step_clock = clock->boolean();
  if (const auto pattern = job.find("step_pattern")) {
    spec.step_pattern = pattern->text();
    try {
      const formats::StepLogReader trial("", spec.step_pattern);
    } catch (const Error& error) {
      throw bad_input(pattern->where(), error.what(), error.next_step);
    }
  }
}

void read_job_parallel(const OptionValue& table, JobRecipe& job) {
  table.allow_only({"tp", "pp", "dp", "cp", "ep", "order", "dp_bytes", "pp_bytes"});
  for (const auto& [key, value] : table.members()) {
    if (key == "order") {
      job.dimension_order =
          topology::dimension_order_text(value.parsed(topology::parse_dimension_order));
    } else if (key.ends_with("_bytes")) {
      (key == "dp_bytes" ? job.dp_bytes : job.pp_bytes) = static_cast<double>(value.size().count);
    } else {
      job.parallel[key] = value.count();
    }
  }
}

}  // namespace

JobRecipe read_job_table(const OptionValue& table) {
  // env and image are read with the placements.
  table.allow_only({"command", "replay", "per", "directory", "scratch", "env", "image", "step_file",
                    "step_pattern", "warmup", "measure", "budget", "expected_step", "start_limit",
                    "stall_limit", "step_clock", "overwrite", "trace", "parallel"});
  JobRecipe job{.where = table.find("command").value_or(table).where()};
  job::JobSpec& spec = job.spec;
  if (const auto replay = table.find("replay")) {
    read_job_replay(table, *replay, spec);
  } else {
    read_job_command(table, spec);
  }
  if (const auto folder = table.find("directory")) spec.directory = folder->path().string();
  if (const auto folder = table.find("scratch")) spec.scratch = folder->path().string();
  if (const auto warmup = table.find("warmup")) spec.warmup = read_job_window(*warmup, 0);
  spec.finds_warmup = !table.find("warmup");
  spec.measure =
      read_job_window(table.need("measure", R"(measure = 100 (steps) or measure = "60min")"), 1);
  if (const auto limit = table.find("start_limit")) spec.start_limit = limit->positive_duration();
  if (const auto limit = table.find("stall_limit")) spec.stall_limit = limit->positive_duration();
  if (const auto meant = table.find("overwrite")) job.overwrite = meant->boolean();
  if (const auto budget = table.find("budget")) job.budget = budget->positive_duration();
  if (const auto step = table.find("expected_step")) job.expected_step = step->positive_duration();
  if (const auto trace = table.find("trace")) read_job_trace(*trace, job);
  if (const auto parallel = table.find("parallel")) read_job_parallel(*parallel, job);
  return job;
}

}  // namespace shakedown::pilot

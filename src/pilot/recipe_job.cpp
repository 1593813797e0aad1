#include "core/json.h"
#include "core/text.h"
#include "formats/trace/trace_reader.h"
#include "job/options.h"
#include "os/files.h"
#include "pilot/placeholders.h"
#include "pilot/recipe.h"
#include "topology/job_shape.h"

namespace shakedown::pilot {
namespace {

// Files to read now, or a pattern under {scratch} for the files that the job writes.
void read_job_trace(const OptionValue& value, JobRecipe& job) {
  const std::vector<OptionValue> items = value.items();
  std::vector<std::string> paths;
  for (const OptionValue& item : items) {
    const std::string text = read_step_file(item);
    if (contains(text, "{scratch}")) {
      if (items.size() > 1 || !text.starts_with("{scratch}/")) {
        throw item.wrong("must be one pattern that starts with {scratch}/, or name files",
                         R"(write trace = "{scratch}/traces/*.json")");
      }
      job.spec.trace = text;
      return;
    }
    const std::vector<std::string> found = std::filesystem::exists(item.path())
                                               ? std::vector{item.path().string()}
                                               : os::paths_matching(item.path());
    if (found.empty()) {
      throw item.wrong("matches no file at " + item.path().string(),
                       "name traces on this machine, or those that the job writes under {scratch}");
    }
    paths.insert(paths.end(), found.begin(), found.end());
  }
  if (paths.empty()) throw value.wrong("is empty", "name a trace, or remove the key");
  job.profile = formats::profile_of(formats::read_traces(paths));
}

collective::ReplaySpec read_replay_table(const OptionValue& table) {
  const auto read_backend = [](const OptionValue& value) {
    return named<Backend>(value.choice({"mpi", "nccl"})).value();
  };
  collective::ReplaySpec replay;
  read_table(
      {read_apart("compute", "How long each rank sleeps in a step"),
       read_apart("collectives", "A step's calls, as tables with op, size and count"),
       read_apart("checkpoint_every", "Steps between checkpoints"),
       read_apart("checkpoint_size", "What each rank then writes"),
       {"tokens_per_step", as_read("N", replay.tokens_per_step, &OptionValue::positive_number),
        "Of all ranks together"},
       {"backend", as_read("NAME", replay.backend, read_backend, "mpi"), "mpi or nccl"}},
      table);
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
  return replay;
}

}  // namespace

JobRecipe read_job_table(const OptionValue& table, const Environment& own_placeholders) {
  JobRecipe job{.where = table.find("command").value_or(table).where()};
  job::JobSpec& spec = job.spec;
  SettingList settings = job::settings_of(spec);
  settings.insert(
      settings.begin(),
      {read_apart("command", "A shell line, with placeholders"),
       read_apart("replay", "Instead of a command, the table of a step replay"),
       read_apart("measure", "The steps, or the time, to measure"),
       read_apart("warmup", "Those to leave out before; by default the steps show them"),
       read_apart("env", "Variables for both sides"),
       read_apart("image",
                  "A file, such as a container image, that must not change during the pilot"),
       read_apart(
           "trace",
           "Profiler traces: files, folders, or a pattern under {scratch} that the job writes"),
       read_apart("parallel", "The table of the job's sizes, for the rank order"),
       {"scratch", as_path("DIR", spec.scratch),
        "Each run gets a fresh folder in here; by default in each host's temporary folder"},
       {"start_limit", as_positive_time(spec.start_limit), "The longest wait for the first step"},
       {"stall_limit", as_positive_time(spec.stall_limit),
        "The longest wait for a later step; by default it is learned"},
       {"overwrite", as_switch(job.overwrite), "Let the job save into a folder that exists"},
       {"budget", as_positive_time(job.budget),
        "The time for all runs together, which never cuts the first three a side"},
       {"expected_step", as_positive_time(job.expected_step),
        "Your guess at a step's time, for a dry run and the budget"}});
  read_table(settings, table);
  if (const auto replay = table.find("replay")) {
    for (const char* key : {"command", "per", "step_file", "step_pattern", "step_clock"}) {
      if (const auto value = table.find(key))
        throw value->wrong("cannot stand beside [job.replay]", "remove one of the two");
    }
    spec.work = read_replay_table(*replay);
  } else {
    spec.work = read_command(table.need("command", R"(command = "...", or a [job.replay] table)"),
                             own_placeholders);
  }
  if (const auto file = table.find("step_file")) spec.step_file = read_step_file(*file);
  if (const auto warmup = table.find("warmup")) spec.warmup = read_window(*warmup, 0);
  spec.finds_warmup = !table.find("warmup");
  spec.measure =
      read_window(table.need("measure", R"(measure = 100 (steps) or measure = "60min")"), 1);
  if (const auto trace = table.find("trace")) read_job_trace(*trace, job);
  if (const auto parallel = table.find("parallel")) read_table(settings_of(job.shape), *parallel);
  return job;
}

}  // namespace shakedown::pilot

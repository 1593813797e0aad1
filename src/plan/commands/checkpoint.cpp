#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "plan/commands.h"
#include "plan/inputs.h"

namespace shakedown::plan {
namespace {

// FSx for Lustre comes as 1,200 GiB or in multiples of 2,400, and AWS counts 2,400 as 2.4 TiB.
double fsx_size_gib(double bytes_per_s, int tier_mb_per_s_per_tib, double size_bytes) {
  const double for_speed = bytes_per_s / 1e6 / tier_mb_per_s_per_tib * 1000;
  const double for_room = 2 * size_bytes / 0x1p30;
  const double needed = std::max(for_speed, for_room);
  return needed <= 1200 ? 1200 : std::ceil(needed / 2400 - 1e-9) * 2400;
}

void size_file_system(double size_bytes, Seconds target_write, Worksheet& sheet) {
  const double bytes_per_s = size_bytes / target_write.count();
  sheet.formulas.emplace_back("FSx size = size / target write time / tier, rounded up");
  sheet.add("needed_bytes_per_s", "throughput for the target", Unit::bytes_per_s, bytes_per_s);
  models::Comparison sizes{"fsx_lustre"};
  for (const int tier : {125, 250, 500, 1000}) {
    sizes.rows.push_back(
        {{"tier_mb_per_s_per_tib", "FSx for Lustre PERSISTENT_2, MB/s per TiB", Unit::count, tier},
         {"size_gib", "GiB", Unit::count, fsx_size_gib(bytes_per_s, tier, size_bytes)}});
  }
  sheet.comparisons.push_back(sizes);
  sheet.notes.emplace_back(
      "Each FSx size holds at least two checkpoints. Its throughput is reached only if enough "
      "hosts write at once, to striped files.");
}

std::string fill_checkpoint_plan(PlanInputs& inputs) {
  const std::optional<double> size_bytes = read_checkpoint_size(inputs);
  const models::Recovery job = read_recovery(inputs, read_write_time(inputs));
  std::optional<Found> piloted;
  if (const auto step = inputs.piloted_step(candidate_name)) {
    piloted = {step->step_s, "the candidate's median, at the pilot's size"};
  }
  const std::optional<Seconds> step = inputs.find_time("--step-time", piloted);
  const std::optional<Seconds> target_write = inputs.find_time("--target-write");
  if (target_write && !size_bytes) {
    throw bad_input({"--target-write"}, "needs the checkpoint's size",
                    "give --parameters or --size");
  }
  Worksheet& sheet = inputs.sheet;
  sheet.formulas = {
      "size = parameters * bytes per parameter; write = size / write rate",
      "C = the stall (the whole write, unless asynchronous), M = MTBF",
      "R = restart + image pull + the part of the write that runs in the background",
      "Young = sqrt(2CM); Daly = sqrt(2CM) * (1 + sqrt(C/2M)/3 + C/18M) - C, or M if C >= 2M",
      "goodput at interval T = T / (M * e^(R/M) * (e^((T+C)/M) - 1))"};
  sheet.add("size_bytes", "checkpoint size", Unit::bytes, size_bytes);
  sheet.add_time("write", "write time", job.write);
  sheet.add_time("mtbf", "time between interruptions", job.mtbf.value, job.mtbf.range_s);
  sheet.add_time("young_interval", "best interval by Young's formula", job.young_interval());
  sheet.add_time("daly_interval", "best interval by Daly's formula", job.daly_interval());
  sheet.add_time("interval", "planned interval", job.interval());
  if (step) {
    sheet.add("interval_steps", "planned interval in steps", Unit::count,
              std::max(1.0, std::round(job.interval() / *step)));
  }
  sheet.add("goodput", "goodput", Unit::share, job.goodput(),
            job.range_of(&models::Recovery::goodput));
  if (job.image_pull > Seconds{0}) {
    models::Recovery cached = job;
    cached.image_pull = Seconds{0};
    sheet.add("goodput_without_image_pull", "goodput with the image in place", Unit::share,
              cached.goodput());
  }
  if (job.interval() > job.chosen_interval.value_or(job.daly_interval())) {
    sheet.notes.emplace_back(
        "The interval is lengthened, so that each write ends before the next.");
  }
  if (job.goodput() < 0.5) {
    sheet.warnings.emplace_back("more than half of the time goes to checkpoints and restarts");
  }
  sheet.notes.emplace_back("The goodput takes a spare to be ready at every interruption.");
  if (target_write) size_file_system(size_bytes.value(), *target_write, sheet);
  return fmt::format(
      "Save a checkpoint every {}. Then {} of the time is useful work (the goodput).",
      format_duration(job.interval()), quantity_text(job.goodput(), Unit::share));
}

}  // namespace

Command plan_checkpoint_command() {
  const PlanFlags own = {
      {"--step-time", Unit::seconds, plan_times, "To give the interval in steps too"},
      {"--target-write", Unit::seconds, plan_times,
       "Size the file system for a write that takes this long"}};
  return planner_command(
      {.name = "plan checkpoint",
       .summary = "Say how often to checkpoint, and what goodput is left",
       .example = "plan checkpoint --parameters 70e9 --write-rate 20GB/s --mtbf 4h",
       .options = {fault_trace_option, journal_option}},
      recovery_flags() + own, fill_checkpoint_plan, [] {
        return promising({"write_s", "young_interval_s", "daly_interval_s", "goodput"},
                         {"size_bytes"});
      });
}

}  // namespace shakedown::plan

#include "models/checkpoint.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace shakedown::models {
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
  Comparison sizes{"fsx_lustre"};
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

}  // namespace

Seconds Recovery::young_interval() const {
  return Seconds{std::sqrt(2 * stall.count() * mtbf.value.count())};
}

Seconds Recovery::daly_interval() const {
  const double ratio = stall / (2 * mtbf.value);
  if (ratio >= 1) return mtbf.value;
  return young_interval() * (1 + std::sqrt(ratio) / 3 + ratio / 9) - stall;
}

Seconds Recovery::interval() const {
  return std::max(chosen_interval.value_or(daly_interval()), write - stall);
}

double Recovery::goodput() const {
  // A checkpoint that is still being written saves nothing, which costs as much as a longer
  // restart.
  const Seconds setback = restart + image_pull + write - stall;
  const Seconds mean = mtbf.value;
  return interval() / (mean * std::exp(setback / mean) * std::expm1((interval() + stall) / mean));
}

double Recovery::chance_to_finish(Seconds work, Seconds window) const {
  const Seconds cycle = interval() + stall;
  const Seconds undisturbed = work * cycle.count() / interval().count();
  const Seconds slack = window - undisturbed;
  if (slack < Seconds{0} || goodput() == 0) return 0;
  // Interruptions are Poisson; each loses a uniform part of a cycle, and a restart.
  const double expected = undisturbed / mtbf.value;
  const double loss_s = (work / goodput() - undisturbed).count() / expected;
  const double repeats = std::expm1((cycle + restart + image_pull) / mtbf.value);
  const double loss_variance =
      cycle.count() * cycle.count() / 12 + loss_s * loss_s * repeats / (1 + repeats);
  const double reach = 10 * std::sqrt(expected) + 10;
  double chance = std::exp(-expected);
  for (auto count = static_cast<long>(std::max(1.0, expected - reach));
       static_cast<double>(count) < expected + reach; ++count) {
    const auto k = static_cast<double>(count);
    const double z = (slack.count() - k * loss_s) / std::sqrt(k * loss_variance);
    chance += std::exp(k * std::log(expected) - expected - std::lgamma(k + 1)) *
              std::erfc(-z / std::numbers::sqrt2) / 2;
  }
  // No model of failures gives certainty.
  return std::min(chance, 0.9999);
}

Recovery Recovery::at_mtbf(Seconds mean) const {
  Recovery other = *this;
  other.chosen_interval = interval();
  other.mtbf = {mean};
  return other;
}

void plan_checkpoint(const CheckpointQuestion& question, Worksheet& sheet) {
  const Recovery& job = question.recovery;
  sheet.formulas = {
      "size = parameters * bytes per parameter; write = size / write rate",
      "C = the stall (the whole write, unless asynchronous), M = MTBF",
      "R = restart + image pull + the part of the write that runs in the background",
      "Young = sqrt(2CM); Daly = sqrt(2CM) * (1 + sqrt(C/2M)/3 + C/18M) - C, or M if C >= 2M",
      "goodput at interval T = T / (M * e^(R/M) * (e^((T+C)/M) - 1))"};
  std::optional<Range> goodputs;
  if (const std::optional<Range>& range = job.mtbf.range_s) {
    goodputs = {job.at_mtbf(Seconds{range->low}).goodput(),
                job.at_mtbf(Seconds{range->high}).goodput()};
  }
  sheet.add("size_bytes", "checkpoint size", Unit::bytes, question.size_bytes);
  sheet.add_time("write", "write time", job.write);
  sheet.add_time("mtbf", "time between interruptions", job.mtbf.value, job.mtbf.range_s);
  sheet.add_time("young_interval", "Young's interval", job.young_interval());
  sheet.add_time("daly_interval", "Daly's interval", job.daly_interval());
  sheet.add_time("interval", "planned interval", job.interval());
  if (question.step) {
    sheet.add("interval_steps", "planned interval in steps", Unit::count,
              std::max(1.0, std::round(job.interval() / *question.step)));
  }
  sheet.add("goodput", "goodput", Unit::share, job.goodput(), goodputs);
  if (job.image_pull > Seconds{0}) {
    Recovery cached = job;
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
  if (question.target_write && question.size_bytes) {
    size_file_system(*question.size_bytes, *question.target_write, sheet);
  }
}

}  // namespace shakedown::models

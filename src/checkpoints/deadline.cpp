#include "checkpoints/deadline.h"

#include <re2/re2.h>

#include <csignal>

#include "cloud/capacity.h"
#include "core/text.h"
#include "formats/log_line.h"
#include "models/block.h"
#include "models/offers.h"
#include "os/files.h"
#include "os/process.h"

namespace shakedown::checkpoints {
namespace {

bool looks_like_a_time(const std::string& text) {
  return contains(text, ":") || std::ranges::count(text, '-') >= 2;
}

// A time without its zone could be hours off, so it is refused.
double parse_moment(const std::string& text) {
  static const RE2 moment{
      R"((\d{4}-\d\d-\d\d[T ]\d\d:\d\d)(:\d\d(?:\.\d+)?)? ?(Z|UTC|[+-][\d:]+))"};
  std::string minute;
  std::string second;
  std::string zone;
  if (RE2::FullMatch(text, moment, &minute, &second, &zone)) {
    const std::string full = minute + (second.empty() ? ":00" : second) + zone;
    if (const std::optional<double> seconds = formats::find_timestamp(full)) return *seconds;
  }
  throw bad_input({}, in_quotes(text) + " is not a date and time with its zone",
                  "write it as 2027-01-15T11:30Z or 2027-01-15T12:30+01:00");
}

Reclaiming block_reclaiming(const std::string& block, bool ultraserver) {
  const std::string what = "AWS begins to terminate the block's instances";
  if (!block.starts_with("cr-")) {
    return {parse_moment(block) - models::block_termination_s(ultraserver), what};
  }
  for (const Reservation& each : cloud::fetch_reservations({.limit = Seconds{60}}, {block})) {
    const std::optional<double> at_s = models::termination_starts_s(each);
    if (at_s && each.end_s && each.id == block) {
      return {std::min(*at_s, *each.end_s - models::block_termination_s(ultraserver)), what};
    }
  }
  throw bad_input({"--block-end"}, block + " is no Capacity Block with an end",
                  "look at `shakedown capacity status`, or give the end as a time");
}

// Nothing where the allocation has no limit.
std::optional<Reclaiming> slurm_reclaiming() {
  const std::optional<std::string> job = os::environment_value("SLURM_JOB_ID");
  if (!job) {
    throw bad_input({"--deadline"}, "this is not inside a Slurm allocation",
                    "run it under sbatch or salloc, or give a time");
  }
  // The variable is set once, and only by Slurm 23.02 and later; a limit may change.
  os::Finished asked;
  if (os::find_program("squeue")) {
    asked = os::run({.argv = {"squeue", "--noheader", "--jobs", *job, "--format=%e %l"},
                     .env = {{"SLURM_TIME_FORMAT", "%s"}}},
                    Seconds{10});
  }
  if (asked.succeeded() && contains(asked.output, "UNLIMITED")) return std::nullopt;
  const std::string said =
      asked.succeeded() ? asked.output : os::environment_value("SLURM_JOB_END_TIME").value_or("");
  const std::optional<double> end_s = parse_finite(trim(split(said, ' ').at(0)));
  if (!end_s) {
    throw could_not_run("Slurm does not say when job " + *job + " ends " + in_quotes(asked.errors),
                        "check `squeue --jobs " + *job + "`, or give --deadline a time");
  }
  return Reclaiming{*end_s, "the Slurm allocation ends"};
}

}  // namespace

std::string checked_deadline(const std::string& text) {
  if (looks_like_a_time(text)) {
    parse_moment(text);
  } else if (text != "slurm") {
    parse_duration(text);
  }
  return text;
}

std::string checked_block(const std::string& text) {
  if (!text.starts_with("cr-")) parse_moment(text);
  return text;
}

int parse_signal(const std::string& text) {
  static const std::map<std::string, int> signals = {
      {"usr1", SIGUSR1}, {"usr2", SIGUSR2}, {"term", SIGTERM}, {"int", SIGINT},
      {"hup", SIGHUP},   {"quit", SIGQUIT}, {"alrm", SIGALRM}, {"urg", SIGURG}};
  const std::string typed = to_lower(text);
  for (const auto& [name, number] : signals) {
    if (typed == name || typed == "sig" + name || typed == std::to_string(number)) return number;
  }
  throw bad_input({}, in_quotes(text) + " is not a signal that a job can handle",
                  "use USR1, USR2, TERM, INT, HUP, QUIT, ALRM or URG");
}

std::optional<Reclaiming> planned_reclaiming(const DeadlineOptions& options, double began_s) {
  std::optional<Reclaiming> first;
  if (options.at == "slurm") {
    first = slurm_reclaiming();
  } else if (options.at) {
    first = {looks_like_a_time(*options.at) ? parse_moment(*options.at)
                                            : began_s + parse_duration(*options.at).count(),
             "the deadline comes"};
  }
  if (options.block) {
    const Reclaiming block = block_reclaiming(*options.block, options.ultraserver);
    if (!first || block.at_s < first->at_s) first = block;
  }
  return first;
}

}  // namespace shakedown::checkpoints

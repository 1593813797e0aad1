#include "checkpoints/deadline.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <sys/stat.h>

#include <csignal>

#include "cloud/aws.h"
#include "core/calendar.h"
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

constexpr Seconds between_notice_commands{2};
constexpr Seconds between_slurm_queries{30};

std::atomic<bool> notice_signal_came = false;

// To end the job and write the account.
constexpr Seconds time_to_leave{2};
constexpr Seconds margin_slack{15};
constexpr Seconds blind_margin{1800};

// As far as it is measured.
Seconds time_to_save(const GuardFacts& facts) {
  return facts.step + facts.write.value_or(Seconds{0}) + facts.copy.value_or(Seconds{0});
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

Notices::Notices(DeadlineOptions options, double began_s, Notes& notes)
    : options_(std::move(options)),
      notes_(notes),
      next_slurm_(between_slurm_queries),
      worker_([this] { return listen(); }, notes, "the deadline may be out of date") {
  plan_from(began_s);
  if (options_.notice_signal) {
    std::signal(*options_.notice_signal, [](int) { notice_signal_came = true; });
  }
}

void Notices::plan_from(double began_s) {
  if (const auto planned = planned_reclaiming(options_, began_s)) planned_.lock().value = planned;
}

void Notices::hear(double at_s) {
  const auto noticed = noticed_.lock();
  if (noticed.value) return;
  noticed.value = {at_s + options_.notice_period.count(),
                   "a preemption notice says that the hosts go", true};
}

std::optional<Reclaiming> Notices::earliest() const {
  const std::optional<Reclaiming> planned = planned_.lock().value;
  std::optional<Reclaiming> noticed = noticed_.lock().value;
  if (noticed && planned) noticed->at_s = std::min(noticed->at_s, planned->at_s);
  return noticed ? noticed : planned;
}

void Notices::look_for_file(const std::string& path) {
  struct stat facts {};
  if (::stat(path.c_str(), &facts) != 0) return;
  const auto written_s = static_cast<double>(facts.st_mtime);
  if (written_s + options_.notice_period.count() > listening_since_s_) {
    return hear(std::min(written_s, os::wall_clock_s()));
  }
  notes_.warn("the notice " + path + " is an old one, and counts only if it is written again");
}

Seconds Notices::listen() {
  if (notice_signal_came.exchange(false)) hear(os::wall_clock_s());
  if (options_.notice_file) look_for_file(*options_.notice_file);
  if (options_.notice_command && next_command_.passed() && !noticed_.lock().value) {
    const double asked_s = os::wall_clock_s();
    const os::Finished asked =
        here_.run({.argv = {"/bin/sh", "-c", *options_.notice_command}}, Seconds{20});
    next_command_ = os::Deadline{between_notice_commands};
    if (asked.succeeded()) hear(asked_s - between_notice_commands.count());
    // The shell's codes for a command that it cannot run.
    if (!asked.status || asked.status->code == 126 || asked.status->code == 127) {
      const std::string how =
          asked.status ? "cannot run: " + in_quotes(asked.errors) : "does not finish in 20 s";
      notes_.warn("the notice command " + how, EventKind::deadline_at_risk);
    }
  }
  if (options_.at == "slurm" && next_slurm_.passed()) {
    next_slurm_ = os::Deadline{between_slurm_queries};
    plan_from(0);
  }
  return Seconds{0.2};
}

void DeadlineGuard::expect(const Reclaiming& reclaiming, double now_s) {
  if (reclaiming_ && reclaiming_->at_s == reclaiming.at_s) return;
  reclaiming_ = reclaiming;
  first_left_ = Seconds{std::max(reclaiming.at_s - now_s, 0.0)};
  warned_of_time_ = warned_of_obstacle_ = false;
  notes_.tell(EventKind::deadline,
              fmt::format("{} at {}, in {}", reclaiming.what, format_utc(reclaiming.at_s),
                          format_duration(first_left_)),
              reclaiming);
}

// Twice, since an earlier checkpoint may still be being written or copied.
Seconds DeadlineGuard::margin_for(const GuardFacts& facts) const {
  const Seconds measured = 2 * time_to_save(facts) + std::min(margin_slack, first_left_ / 4);
  const Seconds blind = std::min(first_left_ / 2, blind_margin);
  return margin_.value_or(facts.write && facts.copy ? measured : std::max(measured, blind));
}

void DeadlineGuard::warn_if_at_risk(const GuardFacts& facts, Seconds left) {
  const auto warn = [&](const std::string& why) {
    notes_.warn("the last checkpoint may not be safe in time: " + why, EventKind::deadline_at_risk);
  };
  if (!facts.can_be_asked) {
    warn(
        "the job cannot be asked for one; give --request-file, --request-signal, "
        "--request-command or --exit-signal");
  }
  if (facts.obstacle && !warned_of_obstacle_) warn(*facts.obstacle);
  warned_of_obstacle_ = facts.obstacle.has_value();
  // A copy may first be timed after the request.
  if (asked_ && !warned_of_time_ && !facts.last_is_safe && facts.copy && *facts.copy > left) {
    warned_of_time_ = true;
    warn(fmt::format("a copy has taken {}, and {} are left", format_duration(*facts.copy),
                     format_duration(left)));
  }
  const Seconds allowed = std::min(left, margin_.value_or(left));
  if (!asked_ && !warned_of_time_ && time_to_save(facts) > allowed - time_to_leave) {
    warned_of_time_ = true;
    warn(fmt::format("a step, a write and a copy have taken {}, and there will be {}",
                     format_duration(time_to_save(facts)), format_duration(allowed)));
  }
}

bool DeadlineGuard::update(const GuardFacts& facts) {
  if (!reclaiming_ || stop_) return false;
  const Seconds left{std::max(reclaiming_->at_s - facts.now_s, 0.0)};
  warn_if_at_risk(facts, left);
  closing_ = closing_ || reclaiming_->is_notice || left <= margin_for(facts);
  stop_ = left <= time_to_leave || (asked_ && facts.last_is_safe);
  if (!closing_ || asked_ || stop_ || !facts.listens) return false;
  asked_ = true;
  return true;
}

}  // namespace shakedown::checkpoints

#include "checkpoints/notices.h"

#include <sys/stat.h>

#include <csignal>

#include "core/text.h"

namespace shakedown::checkpoints {
namespace {

constexpr Seconds between_notice_commands{2};
constexpr Seconds between_slurm_queries{30};

std::atomic<bool> notice_signal_came = false;

}  // namespace

Notices::Notices(DeadlineOptions options, double began_s, Notes& notes)
    : options_(std::move(options)),
      notes_(notes),
      next_slurm_(between_slurm_queries),
      worker_([this] { return listen(); }, notes, "the deadline may be out of date") {
  const std::optional<Reclaiming> planned = planned_reclaiming(options_, began_s);
  planned_.change([&](auto& value) { value = planned; });
  if (options_.notice_signal) {
    std::signal(*options_.notice_signal, [](int) { notice_signal_came = true; });
  }
}

void Notices::hear(double at_s) {
  noticed_.change([&](auto& noticed) {
    if (noticed) return;
    noticed = Reclaiming{at_s + options_.notice_period.count(),
                         "a preemption notice says that the hosts go", true};
  });
}

std::optional<Reclaiming> Notices::earliest() const {
  const std::optional<Reclaiming> planned = planned_.get();
  std::optional<Reclaiming> noticed = noticed_.get();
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
  if (options_.notice_command && next_command_.passed() && !noticed_.get()) {
    const double asked_s = os::wall_clock_s();
    const os::Finished asked =
        here_.run({.argv = {"/bin/sh", "-c", *options_.notice_command}}, Seconds{20});
    next_command_ = os::Deadline{between_notice_commands};
    if (asked.succeeded()) hear(asked_s - between_notice_commands.count());
    // The shell's codes for a command that it cannot run.
    if (!asked.status || asked.status->code == 126 || asked.status->code == 127) {
      notes_.warn(EventKind::deadline_at_risk,
                  "the notice command " + (asked.status ? "cannot run: " + in_quotes(asked.errors)
                                                        : "does not finish in 20 s"));
    }
  }
  if (options_.at == "slurm" && next_slurm_.passed()) {
    next_slurm_ = os::Deadline{between_slurm_queries};
    const std::optional<Reclaiming> planned = planned_reclaiming(options_, 0);
    planned_.change([&](auto& value) { value = planned ? planned : value; });
  }
  return Seconds{0.2};
}

}  // namespace shakedown::checkpoints

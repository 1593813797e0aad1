#include "pilot/drill_flags.h"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <array>

#include "core/text.h"
#include "os/clock.h"
#include "os/progress.h"
#include "pilot/drill_permit.h"

namespace shakedown::pilot {
namespace {

constexpr Seconds drill_prompt_limit{120};

// A job in the background would be stopped if it read from its terminal.
bool someone_is_at_the_terminal() {
  return ::isatty(STDIN_FILENO) == 1 && ::isatty(STDERR_FILENO) == 1 &&
         ::tcgetpgrp(STDIN_FILENO) == ::getpgrp();
}

std::optional<std::string> ask_for_drill_hosts(const Setup& setup) {
  const std::string& fault = setup.recipe.drill.value().fault;
  const std::string harm = fault == "terminate" ? "TERMINATE, perhaps for good, the host"
                                                : fault + " the job's workers on";
  const Placements& sides = setup.placements;
  std::string text =
      fmt::format("The drill will {} {}", harm, drill_victim(setup, sides.candidate).name);
  if (sides.baseline) {
    text += fmt::format(", and if the job does not recover, do the same to the baseline's {}",
                        drill_victim(setup, *sides.baseline).name);
  }
  os::write_all(STDERR_FILENO,
                fmt::format("{}.\nType {} to allow that, or press Enter for no drill: ", text,
                            drill_victims(setup)));
  pollfd terminal{STDIN_FILENO, POLLIN, 0};
  std::array<char, 4096> line{};
  const ssize_t length = ::poll(&terminal, 1, os::Deadline{drill_prompt_limit}.left_ms()) > 0
                             ? ::read(STDIN_FILENO, line.data(), line.size())
                             : 0;
  if (length <= 0) {
    os::write_all(STDERR_FILENO, "\n");
    return std::nullopt;
  }
  const std::string_view typed = trim({line.data(), static_cast<std::size_t>(length)});
  if (typed.empty()) return std::nullopt;
  return std::string(typed);
}

}  // namespace

Option confirm_drill_option() {
  return {"--confirm-drill", "HOST[,HOST]",
          "Outside the lab: the candidate's host that the drill may hurt, and the baseline's"};
}

std::optional<std::string> confirm_drill(const Arguments& arguments, Setup& setup) {
  std::optional<std::string> barred = why_drill_is_barred(setup);
  setup.drill_confirmation = arguments.find("--confirm-drill");
  if (!setup.drill_confirmation && !barred && !setup.plan.drill && someone_is_at_the_terminal()) {
    setup.drill_confirmation = ask_for_drill_hosts(setup);
  }
  settle_drill(setup);
  if (barred || setup.plan.drill) return barred;
  return why_drill_is_unconfirmed(setup);
}

void confirm_drill_or_warn(const Arguments& arguments, Setup& setup) {
  const std::optional<std::string> why = confirm_drill(arguments, setup);
  if (why && !why_drill_is_barred(setup)) {
    os::progress::warn(skipped_drill_warning(candidate_name, *why));
  }
}

}  // namespace shakedown::pilot

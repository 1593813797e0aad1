#include "drill/permit.h"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/text.h"
#include "formats/hosts_file.h"
#include "os/clock.h"
#include "os/descriptor.h"

namespace shakedown::drill {
namespace {

const Location confirm_flag{"--confirm-drill"};
constexpr Seconds drill_prompt_limit{120};

// A job in the background would be stopped if it read from its terminal.
bool someone_is_at_the_terminal() {
  return ::isatty(STDIN_FILENO) == 1 && ::isatty(STDERR_FILENO) == 1 &&
         ::tcgetpgrp(STDIN_FILENO) == ::getpgrp();
}

std::optional<std::string> read_typed_line() {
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

std::vector<std::string> confirmed_hosts(const Permit& permit) {
  if (!permit.confirmation) return {};
  return located(confirm_flag, [&] { return expand_host_list(*permit.confirmation); });
}

std::optional<std::string> victim_in_recipe(const Permit& permit, const Placement& side) {
  if (!permit.options) return std::nullopt;
  return side.name == baseline_name ? permit.options->baseline_host : permit.options->host;
}

void check_hosts_in_recipe(const Permit& permit, const DrillOptions& drill) {
  for (const std::optional<Placement>& side : {permit.baseline, std::optional(permit.candidate)}) {
    if (!side) continue;
    const std::optional<std::string> name = victim_in_recipe(permit, *side);
    if (!name || permit.victim(*side).name == name) continue;
    throw bad_input(
        drill.where,
        fmt::format("the drill's host {} is not in the {}", in_quotes(*name), side->name),
        "name one of " + list_briefly(names_of(side->hosts)));
  }
  for (const std::string& name : drill.spares.value_or(std::vector<std::string>{})) {
    if (formats::can_name_a_host(name)) continue;
    throw bad_input(drill.where, "the spare " + in_quotes(name) + " is not a host's name",
                    "use only letters, digits, dots, - and _");
  }
  if (drill.resize_to && *drill.resize_to >= std::ssize(permit.candidate.hosts)) {
    throw bad_input(drill.where, "drill.resize_to is not below the candidate's number of hosts",
                    "give a smaller number of hosts that the job can run on");
  }
}

void check_confirmation(const Permit& permit) {
  if (const auto why = permit.why_barred()) {
    throw bad_input(confirm_flag, "no drill can run: " + *why,
                    "write production = false under [drill], if that is true, or drop the flag");
  }
  const auto is_a_victim = [&](const std::string& name) {
    return permit.victim(permit.candidate).name == name ||
           (permit.baseline && permit.victim(*permit.baseline).name == name);
  };
  if (std::ranges::all_of(confirmed_hosts(permit), is_a_victim) &&
      permit.is_confirmed(permit.candidate)) {
    return;
  }
  Permit unconfirmed = permit;
  unconfirmed.confirmation.reset();
  throw bad_input(confirm_flag,
                  in_quotes(permit.confirmation.value_or("")) +
                      " does not name the host that the drill would hurt",
                  "to allow it, name " + unconfirmed.victims());
}

}  // namespace

Host Permit::victim(const Placement& side) const {
  std::vector<std::string> names = confirmed_hosts(*this);
  // The candidate's host is named first, and the baseline's last.
  if (side.name == baseline_name) std::ranges::reverse(names);
  if (const auto name = victim_in_recipe(*this, side)) names = {*name};
  for (const std::string& name : names) {
    const auto host = std::ranges::find(side.hosts, name, &Host::name);
    if (host != side.hosts.end()) return *host;
  }
  return side.hosts.back();
}

std::string Permit::victims() const {
  const std::string first = victim(candidate).name;
  const std::string second = baseline ? victim(*baseline).name : first;
  return first == second ? first : first + "," + second;
}

std::optional<std::string> Permit::why_barred() const {
  if (!options) return "the recipe asks for none";
  if (options->production && !stays_in_lab) {
    return "outside the lab, the recipe must say production = false under [drill]";
  }
  return std::nullopt;
}

bool Permit::is_confirmed(const Placement& side) const {
  return stays_in_lab || std::ranges::count(confirmed_hosts(*this), victim(side).name) > 0;
}

std::string Permit::why_unconfirmed() const {
  return "its host was not confirmed with --confirm-drill " + victims();
}

void Permit::check() const {
  if (options) check_hosts_in_recipe(*this, *options);
  if (confirmation) check_confirmation(*this);
}

std::optional<std::string> Permit::ask_for_confirmation() const {
  if (!options || !someone_is_at_the_terminal()) return std::nullopt;
  const std::string harm = options->fault == FaultKind::terminate
                               ? "TERMINATE, perhaps for good, the host"
                               : name_of(options->fault) + " the job's workers on";
  std::string text = fmt::format("The drill will {} {}", harm, victim(candidate).name);
  if (baseline) {
    text += ", and if the job does not recover, do the same to the baseline's " +
            victim(*baseline).name;
  }
  os::write_all(
      STDERR_FILENO,
      fmt::format("{}.\nType {} to allow that, or press Enter for no drill: ", text, victims()));
  return read_typed_line();
}

}  // namespace shakedown::drill

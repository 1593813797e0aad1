#include "drill/options.h"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "core/host.h"
#include "core/json.h"
#include "core/text.h"
#include "formats/hosts_file.h"
#include "options/setting.h"
#include "os/clock.h"
#include "os/descriptor.h"

namespace shakedown::drill {
namespace {

std::vector<std::string> read_spares(const OptionValue& value) {
  std::vector<std::string> names;
  for (const OptionValue& item : value.items())
    std::ranges::move(item.parsed(expand_host_list), std::back_inserter(names));
  return names;
}

double read_useful_share(const OptionValue& value) {
  const double share =
      value.json().is_string() ? value.parsed(parse_share) : value.positive_number();
  if (share > 0 && share <= 1) return share;
  throw value.wrong("must lie above 0, and at most at 1", "write 0.9 for 90%");
}

SettingList drill_settings(DrillOptions& o) {
  const auto read_recovery = [](const OptionValue& value) {
    return value.choice({"supervisor", "job"}) == "job";
  };
  const auto read_steps = [](const OptionValue& value) { return value.count(2); };
  const auto set_checkpoints = [&o](const OptionValue& value) {
    if (value.json().is_boolean()) {
      o.needs_checkpoint = value.boolean();
    } else {
      o.checkpoints = value.text().starts_with("{scratch}") ? value.text() : value.path().string();
    }
  };
  return {{"production", as_switch(o.production), "Outside the lab, only false allows a drill"},
          {"host", as_text("HOST", o.host), "The candidate's host to hurt; by default its last"},
          {"baseline_host", as_text("HOST", o.baseline_host), "The same for the baseline"},
          {"fault", as_name(o.fault), "kill, freeze or terminate"},
          {"recovery", as_read("WHO", o.job_recovers, read_recovery),
           "supervisor, or job for one that restarts itself"},
          {"spares", as_read("HOSTS", o.spares, read_spares),
           "By default, two free hosts of that zone"},
          {"resize_to", as_count(o.resize_to), "Afterwards, resume once more on this many hosts"},
          {"checkpoints",
           {"DIR", set_checkpoints},
           "The folder in which to wait for a checkpoint, or false; by default the one under "
           "{scratch} that the command saves to"},
          {"steady_steps", as_read("N", o.steady_steps, read_steps, "5"),
           "Steps that show the pace, before and after the fault"},
          {"useful_share", as_read("X", o.useful_share, read_useful_share, "0.9"),
           "The share of the former pace that counts as recovered"},
          {"limit", as_positive_time(o.limit),
           "A longer recovery has failed; by default twice job.start_limit"}};
}

const Location confirm_flag{"--confirm-drill"};
constexpr Seconds drill_prompt_limit{120};

// A job in the background would be stopped if it read from its terminal.
bool someone_is_at_the_terminal() {
  return ::isatty(STDIN_FILENO) == 1 && ::isatty(STDERR_FILENO) == 1 &&
         ::tcgetpgrp(STDIN_FILENO) == ::getpgrp();
}

std::optional<std::string> read_typed_line() {
  pollfd terminal{STDIN_FILENO, POLLIN, 0};
  std::string line;
  if (::poll(&terminal, 1, os::Deadline{drill_prompt_limit}.left_ms()) <= 0 ||
      !os::read_some(STDIN_FILENO, line))
    os::write_all(STDERR_FILENO, "\n");
  return trim(line).empty() ? std::nullopt : std::optional(std::string(trim(line)));
}

std::optional<std::string> victim_in_recipe(const Permit& permit, const Placement& side) {
  if (!permit.options) return std::nullopt;
  return side.name == baseline_name ? permit.options->baseline_host : permit.options->host;
}

}  // namespace

DrillOptions read_drill_table(const OptionValue& table) {
  DrillOptions options{.where = table.where()};
  read_table(drill_settings(options), table, {"enabled"});
  return options;
}

Host Permit::victim(const Placement& side) const {
  std::vector<std::string> names = confirmed;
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
  return stays_in_lab || std::ranges::count(confirmed, victim(side).name) > 0;
}

std::optional<std::string> Permit::why_refused(const Placement& side) const {
  if (why_barred() || is_confirmed(side)) return why_barred();
  return "its host was not confirmed with --confirm-drill " + victims();
}

void Permit::check_recipe() const {
  if (!options) return;
  for (const std::optional<Placement>& side : {baseline, std::optional(candidate)}) {
    const std::optional<std::string> name = side ? victim_in_recipe(*this, *side) : std::nullopt;
    if (!side || !name || victim(*side).name == name) continue;
    throw bad_input(
        options->where,
        fmt::format("the drill's host {} is not in the {}", in_quotes(*name), side->name),
        "name one of " + list_briefly(names_of(side->hosts)));
  }
  for (const std::string& name : options->spares.value_or(std::vector<std::string>{})) {
    if (formats::can_name_a_host(name)) continue;
    throw bad_input(options->where, "the spare " + in_quotes(name) + " is not a host's name",
                    "use only letters, digits, dots, - and _");
  }
  if (options->resize_to >= std::ssize(candidate.hosts)) {
    throw bad_input(options->where, "drill.resize_to is not below the candidate's number of hosts",
                    "give a smaller number of hosts that the job can run on");
  }
}

void Permit::confirm(const std::string& hosts) {
  if (const auto why = why_barred()) {
    throw bad_input(confirm_flag, "no drill can run: " + *why,
                    "write production = false under [drill], if that is true, or drop the flag");
  }
  const std::string expected = victims();
  confirmed = located(confirm_flag, [&] { return expand_host_list(hosts); });
  const auto is_a_victim = [&](const std::string& name) {
    return victim(candidate).name == name || (baseline && victim(*baseline).name == name);
  };
  if (std::ranges::all_of(confirmed, is_a_victim) && is_confirmed(candidate)) return;
  throw bad_input(confirm_flag,
                  in_quotes(hosts) + " does not name the host that the drill would hurt",
                  "to allow it, name " + expected);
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

std::string skipped_drill_warning(const std::string& placement, const std::string& why) {
  return fmt::format("The drill is skipped, so the {}'s recovery is not measured: {}.", placement,
                     why);
}

}  // namespace shakedown::drill

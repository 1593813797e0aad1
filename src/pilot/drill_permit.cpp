#include "pilot/drill_permit.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "formats/hosts_file.h"

namespace shakedown::pilot {
namespace {

const Location confirm_drill_flag{"--confirm-drill"};

bool drill_stays_in_lab(const Recipe& recipe) {
  const std::vector<std::string>& launcher = recipe.cluster.launcher;
  return fleet::inside_lab() && (launcher.empty() || launcher == std::vector<std::string>{"lab"});
}

std::vector<std::string> confirmed_drill_hosts(const Setup& setup) {
  if (!setup.drill_confirmation) return {};
  return located(confirm_drill_flag, [&] { return expand_host_list(*setup.drill_confirmation); });
}

const Host* host_named_among(const Hosts& hosts, const std::string& name) {
  const auto host = std::ranges::find(hosts, name, &Host::name);
  return host == hosts.end() ? nullptr : &*host;
}

std::optional<std::string> victim_in_recipe(const Setup& setup, const Placement& side) {
  if (!setup.recipe.drill) return std::nullopt;
  return side.name == baseline_name ? setup.recipe.drill->baseline_host : setup.recipe.drill->host;
}

void check_drill_recipe(const Setup& setup, const DrillRecipe& drill) {
  for (const Placement& side : setup.placements.sides()) {
    const std::optional<std::string> name = victim_in_recipe(setup, side);
    if (!name || host_named_among(side.hosts, *name) != nullptr) continue;
    throw bad_input(
        drill.where,
        fmt::format("the drill's host {} is not in the {}", in_quotes(*name), side.name),
        "name one of " + list_briefly(names_of(side.hosts)));
  }
  if (drill.job_recovers && !std::holds_alternative<std::string>(setup.recipe.job.spec.work)) {
    throw bad_input(drill.where, "the step replay does not recover by its own means",
                    "remove drill.recovery, or give job.command");
  }
  for (const std::string& name : drill.spares.value_or(std::vector<std::string>{})) {
    if (formats::can_name_a_host(name)) continue;
    throw bad_input(drill.where, "the spare " + in_quotes(name) + " is not a host's name",
                    "use only letters, digits, dots, - and _");
  }
  if (drill.resize_to && *drill.resize_to >= std::ssize(setup.placements.candidate.hosts)) {
    throw bad_input(drill.where, "drill.resize_to is not below the candidate's number of hosts",
                    "give a smaller number of hosts that the job can run on");
  }
}

void check_drill_confirmation(const Setup& setup) {
  if (const auto why = why_drill_is_barred(setup)) {
    throw bad_input(confirm_drill_flag, "no drill can run: " + *why,
                    "write production = false under [drill], if that is true, or drop the flag");
  }
  const std::vector<Placement> sides = setup.placements.sides();
  const auto is_a_victim = [&](const std::string& name) {
    return std::ranges::any_of(
        sides, [&](const Placement& side) { return drill_victim(setup, side).name == name; });
  };
  if (std::ranges::all_of(confirmed_drill_hosts(setup), is_a_victim) &&
      drill_is_confirmed(setup, setup.placements.candidate)) {
    return;
  }
  Setup unconfirmed = setup;
  unconfirmed.drill_confirmation.reset();
  throw bad_input(confirm_drill_flag,
                  in_quotes(setup.drill_confirmation.value_or("")) +
                      " does not name the host that the drill would hurt",
                  "to allow it, name " + drill_victims(unconfirmed));
}

}  // namespace

const Host& drill_victim(const Setup& setup, const Placement& side) {
  std::vector<std::string> names = confirmed_drill_hosts(setup);
  // The candidate's host is named first, and the baseline's last.
  if (side.name == baseline_name) std::ranges::reverse(names);
  if (const auto name = victim_in_recipe(setup, side)) names = {*name};
  for (const std::string& name : names) {
    if (const Host* host = host_named_among(side.hosts, name)) return *host;
  }
  return side.hosts.back();
}

std::string drill_victims(const Setup& setup) {
  const Placements& sides = setup.placements;
  const std::string& first = drill_victim(setup, sides.candidate).name;
  const std::string& second = sides.baseline ? drill_victim(setup, *sides.baseline).name : first;
  return first == second ? first : first + "," + second;
}

std::optional<std::string> why_drill_is_barred(const Setup& setup) {
  if (!setup.recipe.drill) return "the recipe asks for none";
  if (setup.recipe.drill->production && !drill_stays_in_lab(setup.recipe)) {
    return "outside the lab, the recipe must say production = false under [drill]";
  }
  return std::nullopt;
}

bool drill_is_confirmed(const Setup& setup, const Placement& side) {
  return drill_stays_in_lab(setup.recipe) ||
         std::ranges::count(confirmed_drill_hosts(setup), drill_victim(setup, side).name) > 0;
}

std::string why_drill_is_unconfirmed(const Setup& setup) {
  return "its host was not confirmed with --confirm-drill " + drill_victims(setup);
}

std::string skipped_drill_warning(const std::string& placement, const std::string& why) {
  return fmt::format("The drill is skipped, so the {}'s recovery is not measured: {}.", placement,
                     why);
}

void settle_drill(Setup& setup) {
  if (setup.recipe.drill) check_drill_recipe(setup, *setup.recipe.drill);
  if (setup.drill_confirmation) check_drill_confirmation(setup);
  setup.plan.drill =
      !why_drill_is_barred(setup) && drill_is_confirmed(setup, setup.placements.candidate);
}

}  // namespace shakedown::pilot

#include "plan/inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/json.h"
#include "core/text.h"
#include "options/large_count.h"
#include "records/run_directory.h"
#include "supervise/journal.h"
#include "text/toml_document.h"

namespace shakedown::plan {
namespace {

struct FlagUnit {
  std::string placeholder;
  std::string key_ending;
  std::function<std::optional<double>(std::string_view)> parse;
};

const FlagUnit& flag_unit(Unit unit) {
  static const std::map<Unit, FlagUnit> units = {
      {Unit::count, {"N", "", parse_finite}},
      {Unit::number, {"N", "", parse_large_count}},
      {Unit::share, {"SHARE", "", parse_share}},
      {Unit::seconds, {"TIME", "_s", [](auto text) { return parse_duration(text).count(); }}},
      {Unit::bytes,
       {"SIZE", "_bytes", [](auto text) { return static_cast<double>(parse_size(text).count); }}},
      {Unit::bits_per_s,
       {"RATE", "_bits_per_s", [](auto text) { return parse_bandwidth(text).bits_per_s; }}},
      {Unit::bytes_per_s,
       {"RATE", "_bytes_per_s", [](auto text) { return parse_bandwidth(text).bytes_per_s(); }}},
      {Unit::usd, {"USD", "_usd", [](auto text) {
                     return parse_finite(text.substr(text.starts_with('$') ? 1 : 0));
                   }}}};
  return units.at(unit);
}

double parse_plan_flag(const PlanFlag& flag, const std::string& text) {
  const std::optional<double> value =
      located({flag.name}, [&] { return flag_unit(flag.unit).parse(trim(text)); });
  const bool whole = flag.unit == Unit::count;
  if (value && *value >= flag.valid.low && *value <= flag.valid.high &&
      (!whole || *value == std::floor(*value))) {
    return *value;
  }
  const auto bound = [&](double limit) {
    return flag.unit == Unit::share ? fmt::format("{:g}%", limit * 100)
                                    : quantity_text(limit, flag.unit);
  };
  throw bad_input({flag.name},
                  in_quotes(text) + (value ? " is not valid here" : " is not a number"),
                  fmt::format("give a {} from {} to {}", whole ? "whole number" : "value",
                              bound(flag.valid.low), bound(flag.valid.high)));
}

}  // namespace

PlanInputs::PlanInputs(const Arguments& arguments, PlanFlags flags)
    : arguments_(arguments), flags_(std::move(flags)) {
  // A bad value is named before a missing one, and even where it would not be used.
  for (const PlanFlag& each : flags_) {
    if (has(each.name)) parse_plan_flag(each, arguments.text(each.name));
  }
  const std::optional<std::string> path = arguments.find("RUN_DIR");
  const bool takes_faults = std::ranges::count(flags_, "--mtbf", &PlanFlag::name) > 0;
  if (path && takes_faults && !is_run_directory(*path) && supervise::has_journal(*path)) {
    supervised = path;
  } else if (path) {
    run = read_run_directory(*path);
    if (run->plan.stand_in) {
      sheet.warnings.push_back("the pilot ran on " + *run->plan.stand_in +
                               ", so what it measured says nothing about real hosts");
    }
  }
}

const PlanFlag& PlanInputs::flag(const std::string& name) const {
  return flags_.at(std::ranges::find(flags_, name, &PlanFlag::name) - flags_.begin());
}

std::optional<double> PlanInputs::find(const std::string& name, const std::optional<Found>& found) {
  const PlanFlag& wanted = flag(name);
  used_.insert(name);
  std::optional<Found> chosen = known.contains(name) ? known.at(name) : found;
  if (has(name)) {
    chosen = given(parse_plan_flag(wanted, arguments_.text(name)), "");
  } else if (!chosen && !wanted.fallback.empty()) {
    chosen = assumed(parse_plan_flag(wanted, wanted.fallback), "set with " + name);
  }
  if (!chosen) return std::nullopt;
  const std::string words = name.substr(2);
  const std::string ending = words == "bytes" ? "" : flag_unit(wanted.unit).key_ending;
  note(replace_all(words, "-", "_") + ending, replace_all(words, "-", " "), wanted.unit, *chosen);
  return chosen->value;
}

double PlanInputs::need(const std::string& name, const std::optional<Found>& found,
                        const std::string& otherwise) {
  if (const std::optional<double> value = find(name, found)) return *value;
  throw bad_input({name}, fmt::format("is needed ({})", flag(name).help),
                  otherwise.empty() ? "give it" : "give it, or " + otherwise);
}

std::optional<std::string> PlanInputs::text(const std::string& name) {
  used_.insert(name);
  return arguments_.find(name);
}

void PlanInputs::note(const std::string& key, const std::string& label, Unit unit,
                      const Found& found) {
  std::erase_if(sheet.inputs, [&](const models::Input& input) { return input.figure.key == key; });
  sheet.inputs.push_back(
      {{key, label, unit, found.value, found.range}, found.origin, found.source});
}

void PlanInputs::at_most_one_of(const std::vector<std::string>& names) const {
  std::vector<std::string> typed = names;
  std::erase_if(typed, [&](const std::string& name) { return !has(name); });
  if (typed.size() < 2) return;
  throw bad_input({typed[1]}, "says the same thing as " + typed[0],
                  "give only one of: " + join(names, ", "));
}

std::vector<std::string> PlanInputs::warnings() const {
  std::vector<std::string> all = sheet.warnings;
  for (const auto& [name, values] : arguments_.typed) {
    if (name == "--json" || name == "RUN_DIR" || used_.contains(name)) continue;
    all.push_back(name + " has no effect beside the other inputs");
  }
  return all;
}

Shape promising(const std::vector<std::string>& numbers, const std::vector<std::string>& whole) {
  Shape shape = shape_of<models::WorksheetRecord>();
  for (const auto& key : whole) shape.add_field(key, "", shape_of<std::optional<int>>, true);
  for (const auto& key : numbers) shape.add_field(key, "", shape_of<std::optional<double>>, true);
  return shape;
}

Command planner_command(Command command, const PlanFlags& flags, FillPlan fill, Shape::Of record) {
  std::vector<Option> options = {
      {"RUN_DIR", "", "A pilot's run directory, to use what it measured"}};
  for (const PlanFlag& flag : flags) {
    options.push_back({flag.name, flag_unit(flag.unit).placeholder, flag.help, flag.fallback});
  }
  command.options.insert(command.options.begin(), options.begin(), options.end());
  command.answer.shape = record;
  command.answer.run = [flags, fill](const Arguments& arguments) -> Answer<AnyRecord> {
    PlanInputs inputs(arguments, flags);
    const std::string answer = fill(inputs);
    return {AnyRecord{models::record_of(inputs.sheet)},
            models::worksheet_blocks(answer, inputs.sheet), inputs.warnings()};
  };
  return command;
}

PlanFlags operator+(PlanFlags left, const PlanFlags& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

std::optional<pilot::Recipe> recipe_of_run(const PlanInputs& inputs) {
  if (!inputs.run) return std::nullopt;
  const std::string name = "the run's recipe";
  Json values = parse_toml(name, inputs.run->plan.recipe).values;
  // These name files that the run directory does not hold.
  values.erase("cost");
  values["job"].erase("trace");
  if (values.contains("decision")) values["decision"].erase("offers");
  return pilot::parse_recipe(name, to_toml(values));
}

Decision decision_of_run(const PlanInputs& inputs) {
  const std::optional<pilot::Recipe> recipe = recipe_of_run(inputs);
  return recipe ? recipe->decision.value_or(Decision{}) : Decision{};
}

std::optional<Found> planned_hosts(const PlanInputs& inputs) {
  if (!inputs.run) return std::nullopt;
  if (const std::vector<int> counts = decision_of_run(inputs).hosts_per_zone; !counts.empty()) {
    return given(std::accumulate(counts.begin(), counts.end(), 0.0), "the recipe's [decision]");
  }
  return given(static_cast<double>(inputs.run->plan.candidate.hosts.size()),
               "the pilot's candidate");
}

}  // namespace shakedown::plan

#include "tune/options.h"

#include <re2/re2.h>

#include <algorithm>

#include "core/json.h"
#include "core/secrets.h"
#include "core/text.h"
#include "options/setting.h"
#include "pilot/placeholders.h"

namespace shakedown::tune {
namespace {

constexpr std::size_t most_listed_values = 100;

void refuse_unfit_value(const OptionValue& item, const std::string& name, const std::string& value,
                        bool is_variable) {
  // A placeholder may stand anywhere, so any mention counts.
  if (is_variable ? can_corrupt_data(name, value) : contains(to_lower(value), "ll128")) {
    throw item.wrong("is " + in_quotes(value) + ", which can corrupt data without any sign",
                     "take it off the list; NCCL chooses this itself where it is safe");
  }
  SecretCleaner cleaner;
  cleaner.learn_variable(name, value);
  if (cleaner.clean(value) != value) {
    throw item.wrong("looks like a secret, and the values of trials are stored and shown",
                     "set it under [job.env], which is never stored");
  }
}

void add_listed_knobs(const std::optional<OptionValue>& table, bool are_variables,
                      std::vector<Knob>& knobs) {
  static const RE2 variable_name(R"([A-Za-z_]\w*)");
  if (!table) return;
  for (const auto& [name, list] : table->members()) {
    if (!RE2::FullMatch(name, variable_name)) {
      throw list.wrong("is not the name of an environment variable",
                       "use letters, digits and underscores");
    }
    if (list.items().empty()) throw list.wrong("lists no value", R"(write it like ["a", "b"])");
    Knob knob{are_variables ? name : "{" + name + "}"};
    for (const OptionValue& item : list.items()) {
      const std::string value = pilot::read_listed_value(item);
      refuse_unfit_value(item, name, value, are_variables);
      tuning::Adjustment adjustment;
      (are_variables ? adjustment.env : adjustment.placeholders.emplace())[name] = value;
      if (std::ranges::count(knob.values, adjustment) == 0) knob.values.push_back(adjustment);
    }
    knob.on_baseline = knob.values;
    knobs.push_back(knob);
    std::size_t values = 0;
    for (const Knob& each : knobs) values += each.values.size();
    if (values > most_listed_values) {
      throw list.wrong("brings the values to try above " + std::to_string(most_listed_values),
                       "list fewer; each costs a start of the job");
    }
  }
}

job::Window read_trial_window(const OptionValue& value) {
  if (value.json().is_number()) return value.integer(2, 1'000'000'000);
  return value.positive_duration();
}

}  // namespace

bool can_corrupt_data(const std::string& variable, const std::string& value) {
  if (variable.ends_with("GDR_FLUSH_DISABLE")) return trim(value) != "0";
  if (variable != "NCCL_PROTO") return false;
  // A list that begins with ^ forces all the protocols that it does not name.
  const std::string lists = to_lower(value);
  return std::ranges::any_of(split(lists, ';'), [](std::string_view list) {
    return contains(list, "ll128") != contains(list, "^");
  });
}

TuneOptions read_tune_options(const std::string& file, std::string_view recipe) {
  const TomlDocument document = parse_toml(file, recipe);
  const std::optional<OptionValue> table = OptionValue(document).find("tune");
  TuneOptions options;
  if (!table) return options;
  add_listed_knobs(table->find("env"), true, options.listed);
  add_listed_knobs(table->find("placeholders"), false, options.listed);
  for (const Knob& knob : options.listed) {
    if (knob.name.starts_with('{') && !contains(to_text(document.values), knob.name)) {
      throw table->need("placeholders", "")
          .wrong("lists " + knob.name + ", which is used nowhere", "write it in job.command");
    }
  }
  options.defaults = options.listed.empty();
  read_table({{"budget", as_positive_time(options.budget), "The time for all short trials"},
              {"measure", as_read("WINDOW", options.measure, read_trial_window),
               "The steps, or the time, of one trial"},
              {"defaults", as_switch(options.defaults),
               "Try the built-in settings too; by default only where you list none"},
              read_apart("env", "Variables to try, each with its list of values"),
              read_apart("placeholders", "The same for placeholders of your own in the command")},
             *table);
  return options;
}

}  // namespace shakedown::tune

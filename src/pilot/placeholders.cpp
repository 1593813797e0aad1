#include "pilot/placeholders.h"

#include <re2/re2.h>

#include <algorithm>

#include "core/json.h"
#include "core/text.h"
#include "job/command.h"

namespace shakedown::pilot {
namespace {

// A short word such as {loss} is near a placeholder by chance.
bool is_slip_for_placeholder(const std::string& name, const std::vector<std::string>& known) {
  const std::optional<std::string> meant = closest(name, known);
  return meant && (name.size() > 5 || std::ranges::is_permutation(to_lower(name), *meant));
}

// Where braces may be another program's (in quotes, or in a variable), only near misses count.
void check_placeholders(const OptionValue& value, const std::string& text,
                        const std::vector<std::string>& known, bool only_near_misses) {
  static const RE2 word(R"([A-Za-z][\w-]*)");
  job::replace_braces(text, [&](const std::string& name, char quote) -> std::optional<std::string> {
    if (!RE2::FullMatch(name, word) || std::ranges::count(known, name) > 0) return {};
    if ((only_near_misses || quote != '\0') && !is_slip_for_placeholder(name, known)) return {};
    const std::optional<std::string> meant = closest(name, known);
    throw value.wrong(
        "has the unknown placeholder {" + name + "}",
        meant ? "did you mean {" + *meant + "}?" : "use one of: {" + join(known, "}, {") + "}");
  });
}

}  // namespace

std::string read_listed_value(const OptionValue& item) {
  if (item.json().is_number()) return to_text(item.json());
  return item.json() == Json("") ? "" : item.text();
}

Environment read_own_placeholders(const OptionValue& recipe) {
  static const RE2 plain_name(R"([A-Za-z]\w*)");
  const std::optional<OptionValue> tune = recipe.find("tune");
  const std::optional<OptionValue> table = tune ? tune->find("placeholders") : std::nullopt;
  Environment first_values;
  if (!table) return first_values;
  for (const auto& [name, list] : table->members()) {
    if (!RE2::FullMatch(name, plain_name) ||
        std::ranges::count(job::job_placeholders(), name) > 0) {
      throw list.wrong("cannot name a placeholder of your own",
                       "choose another name, of letters, digits and underscores");
    }
    if (list.items().empty()) throw list.wrong("lists no value", R"(write it like ["a", "b"])");
    first_values[name] = read_listed_value(list.items().front());
  }
  return first_values;
}

std::string read_command(const OptionValue& value, const Environment& own_placeholders) {
  if (contains(value.text(), "\u00a0")) {
    throw value.wrong("holds a non-breaking space, at which a shell does not split words",
                      "replace it with a plain space");
  }
  std::vector<std::string> known = job::job_placeholders();
  for (const auto& [name, first] : own_placeholders) known.push_back(name);
  check_placeholders(value, value.text(), known, false);
  return value.text();
}

std::string read_step_file(const OptionValue& value) {
  check_placeholders(value, value.text(), {"scratch"}, false);
  return value.text();
}

void check_env_placeholders(const OptionValue& value, const std::string& text) {
  check_placeholders(value, text, job::job_placeholders(), true);
}

void check_variable_name(const OptionValue& value, const std::string& name) {
  static const RE2 variable_name(R"([A-Za-z_]\w*)");
  if (RE2::FullMatch(name, variable_name)) return;
  throw value.wrong("is not the name of an environment variable",
                    "use letters, digits and underscores");
}

job::Window read_window(const OptionValue& value, std::int64_t fewest_steps) {
  if (value.json().is_number()) return value.integer(fewest_steps, 1'000'000'000);
  return fewest_steps == 0 ? value.duration() : value.positive_duration();
}

}  // namespace shakedown::pilot

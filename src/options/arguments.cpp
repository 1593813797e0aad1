#include "options/arguments.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"

namespace shakedown {

std::optional<std::string> Arguments::find(const std::string& name) const {
  const std::vector<std::string> values = all(name);
  return values.empty() ? std::nullopt : std::optional(values.back());
}

std::vector<std::string> Arguments::all(const std::string& name) const {
  if (has(name)) return typed.at(name);
  if (fallbacks.contains(name)) return {fallbacks.at(name)};
  return {};
}

std::vector<std::string> Arguments::list(const std::string& name) const {
  std::vector<std::string> items;
  for (const std::string& value : all(name)) {
    for (const std::string_view item : split(value, ',')) items.emplace_back(trim(item));
  }
  return items;
}

std::int64_t Arguments::integer(const std::string& name, std::int64_t least,
                                std::int64_t most) const {
  const std::optional<std::int64_t> value = parse_integer(text(name));
  if (value && *value >= least && *value <= most) return *value;
  throw bad_input({name}, in_quotes(text(name)) + " is not a whole number in range",
                  fmt::format("give a whole number from {} to {}", least, most));
}

double Arguments::number(const std::string& name, double least, double most) const {
  const std::optional<double> value = parse_finite(text(name));
  if (value && *value >= least && *value <= most) return *value;
  if (const std::string typed = text(name); typed.ends_with('%')) {
    throw bad_input({name}, in_quotes(typed) + " is a percentage",
                    "give a plain number, such as 0.95 for 95%");
  }
  throw bad_input({name}, in_quotes(text(name)) + " is not a number in range",
                  fmt::format("give a number from {:g} to {:g}", least, most));
}

std::string Arguments::choice(const std::string& name,
                              const std::vector<std::string>& choices) const {
  if (std::ranges::find(choices, text(name)) != choices.end()) return text(name);
  throw bad_input({name}, in_quotes(text(name)) + " is not a choice",
                  "use one of: " + join(choices, ", "));
}

}  // namespace shakedown

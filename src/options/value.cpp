#include "options/value.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/json.h"
#include "core/text.h"

namespace shakedown {

std::string suggest(const std::string& typed, const std::vector<std::string>& choices) {
  const std::optional<std::string> meant = closest(typed, choices);
  return meant ? "did you mean " + *meant + "?" : "use one of: " + list_briefly(choices, 24);
}

Location OptionValue::where() const {
  return is_flag() ? Location{name_} : Location{document_->file, document_->lines.at(name_)};
}

const std::string& OptionValue::name() const { return name_; }

Arguments OptionValue::as_arguments() const { return {.typed = {{name_, words_}}}; }

Error OptionValue::wrong(const std::string& cause, std::string next_step) const {
  if (is_flag()) return bad_input(where(), in_quotes(text()) + " " + cause, std::move(next_step));
  return bad_input(where(), (name_.empty() ? "the recipe" : name_) + " " + cause,
                   std::move(next_step));
}

Error OptionValue::is_not(const std::string& kind, std::string next_step) const {
  std::string found = to_text(*json_);
  if (json_->is_string()) found = "the text " + in_quotes(json_->get<std::string>());
  if (json_->is_structured()) found = json_->is_object() ? "a table" : "a list";
  if (json_->is_number_float()) found = fmt::format("{}", json_->get<double>());
  return wrong(fmt::format("must be {}, not {}", kind, found), std::move(next_step));
}

void OptionValue::require_table() const {
  if (json_->is_object()) return;
  throw is_not("a table", fmt::format("write [{}], or {{ key = value }}", name_));
}

void OptionValue::allow_only(const std::vector<std::string>& keys) const {
  for (const auto& [key, value] : members()) {
    if (std::ranges::find(keys, key) != keys.end()) continue;
    const std::string owner =
        name_.empty() ? "a recipe has no table" : "[" + name_ + "] has no key";
    throw bad_input(value.where(), owner + " " + in_quotes(key), suggest(key, keys));
  }
}

std::optional<OptionValue> OptionValue::find(const std::string& key) const {
  require_table();
  if (!json_->contains(key)) return std::nullopt;
  return OptionValue(*document_, json_->at(key), member_name(name_, key));
}

OptionValue OptionValue::need(const std::string& key, const std::string& example) const {
  if (const std::optional<OptionValue> value = find(key)) return *value;
  throw wrong("has no " + key, "add " + example);
}

std::vector<std::pair<std::string, OptionValue>> OptionValue::members() const {
  require_table();
  std::vector<std::pair<std::string, OptionValue>> found;
  for (const auto& entry : json_->items()) {
    found.emplace_back(entry.key(),
                       OptionValue(*document_, entry.value(), member_name(name_, entry.key())));
  }
  return found;
}

std::vector<OptionValue> OptionValue::items() const {
  std::vector<OptionValue> found;
  if (is_flag()) {
    for (const std::string& word : as_arguments().list(name_)) found.push_back({name_, {word}});
    return found;
  }
  if (!json_->is_array()) return {*this};
  for (const Json& item : *json_) {
    found.push_back({*document_, item, item_name(name_, found.size())});
  }
  return found;
}

std::string OptionValue::text() const {
  if (is_flag()) return words_.back();
  if (!json_->is_string()) throw is_not("text", "write one value in quotes");
  auto value = json_->get<std::string>();
  if (trim(value).empty()) throw wrong("is empty", "give it a value, or remove it");
  if (value.find('\0') != std::string::npos) throw wrong("holds a NUL character", "remove it");
  return value;
}

std::vector<std::string> OptionValue::texts() const {
  std::vector<std::string> values;
  for (const OptionValue& item : items()) values.push_back(item.text());
  return values;
}

std::string OptionValue::choice(const std::vector<std::string>& choices) const {
  if (is_flag()) return as_arguments().choice(name_, choices);
  const std::string value = to_lower(trim(text()));
  for (const std::string& known : choices) {
    if (to_lower(known) == value) return known;
  }
  throw wrong("cannot be " + in_quotes(text()), suggest(value, choices));
}

bool OptionValue::boolean() const {
  if (is_flag()) return text() == "true";
  if (!json_->is_boolean()) throw is_not("true or false", "write it without quotes");
  return json_->get<bool>();
}

std::int64_t OptionValue::integer(std::int64_t least, std::int64_t most) const {
  if (is_flag()) return as_arguments().integer(name_, least, most);
  if (!json_->is_number_integer()) {
    throw is_not("a whole number", "write digits only, without quotes");
  }
  const auto value = json_->get<std::int64_t>();
  if (value < least || value > most) {
    throw is_not(fmt::format("from {} to {}", least, most), "choose a number in that range");
  }
  return value;
}

int OptionValue::count(int least) const { return static_cast<int>(integer(least, 1'000'000)); }

double OptionValue::number(double least, double most) const {
  if (is_flag()) return as_arguments().number(name_, least, most);
  if (!json_->is_number()) throw is_not("a number", "write it without quotes or a unit");
  const auto value = json_->get<double>();
  if (value >= least && value <= most) return value;
  throw is_not(fmt::format("from {:g} to {:g}", least, most), "choose a number in that range");
}

double OptionValue::positive_number() const {
  if (is_flag()) {
    const double value = parse_finite(text()).value_or(0);
    if (value <= 0) throw wrong("is not a number above 0", "choose a positive number");
    return value;
  }
  if (!json_->is_number()) throw is_not("a number", "write it without quotes or a unit");
  const auto value = json_->get<double>();
  if (!std::isfinite(value) || value <= 0) throw is_not("above 0", "choose a positive number");
  return value;
}

Seconds OptionValue::duration() const {
  if (!is_flag() && !json_->is_string()) {
    if (*json_ == 0) return Seconds{0};
    throw is_not("a time with its unit", R"(write it like "200ms", "30s", "10min" or "4h")");
  }
  return parsed(parse_duration);
}

Seconds OptionValue::positive_duration() const {
  const Seconds time = duration();
  if (time <= Seconds{0}) throw wrong("must be longer than 0", "give it a length, or remove it");
  return time;
}

Bytes OptionValue::size() const {
  if (!is_flag() && !json_->is_string())
    throw is_not("a size with its unit", R"(write it like "256KiB" or "16GB")");
  return parsed(parse_size);
}

os::Path OptionValue::path() const {
  const std::string value = text();
  if (is_flag()) return std::filesystem::absolute(value).lexically_normal();
  if (value.starts_with('~') || contains(value, "$")) {
    throw wrong("is a path, in which ~ and $ are not expanded",
                "write the full path, or one relative to the recipe");
  }
  return (std::filesystem::absolute(document_->file).parent_path() / value).lexically_normal();
}

}  // namespace shakedown

#include "text/toml_document.h"

// toml++ asserts on some input, such as "[$", that it goes on to refuse properly.
#define TOML_ASSERT(condition) static_cast<void>(0)

#include <fmt/format.h>
#include <re2/re2.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cctype>

#include "core/error.h"
#include "core/json.h"
#include "core/text.h"

namespace shakedown {
namespace {

constexpr int deepest_toml_level = 32;

Error too_deep_for_toml(const Location& where) {
  return bad_input(where,
                   fmt::format("keys or values are nested more than {} deep", deepest_toml_level),
                   "write a [table] and plain key = value lines, as `shakedown init` does");
}

// toml++ limits the nesting of values, but overflows the stack at a key of many parts.
void refuse_deep_toml_keys(const std::string& file, std::string_view text) {
  static const std::string part = R"((?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*)";
  static const RE2 deep_key(fmt::format(R"((?:\.[ \t]*{}){{{}}}[=\]])", part, deepest_toml_level),
                            RE2::Latin1);
  std::size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (RE2::PartialMatch({line.data(), line.size()}, deep_key))
      throw too_deep_for_toml({file, number});
  }
}

Json json_of_toml(const toml::node& node, const std::string& name, TomlDocument& document,
                  int level = 0) {
  if (level > deepest_toml_level)
    throw too_deep_for_toml({document.file, node.source().begin.line});
  document.lines[name] = name.empty() ? 0 : node.source().begin.line;
  if (const toml::table* table = node.as_table()) {
    Json object = Json::object();
    for (const auto& [key, value] : *table) {
      object[std::string(key.str())] =
          json_of_toml(value, member_name(name, key.str()), document, level + 1);
    }
    return object;
  }
  if (const toml::array* array = node.as_array()) {
    Json list = Json::array();
    for (const toml::node& item : *array) {
      list.push_back(json_of_toml(item, item_name(name, list.size()), document, level + 1));
    }
    return list;
  }
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return integer->get();
  if (const auto* number = node.as_floating_point()) return number->get();
  if (const auto* boolean = node.as_boolean()) return boolean->get();
  throw bad_input({document.file, document.lines[name]}, name + " is a date or a time of day",
                  R"(put text in quotes, and write a length of time like "90min")");
}

std::string toml_syntax_advice(std::string_view text, std::size_t line_number,
                               std::string_view problem) {
  const std::vector<std::string_view> lines = split(text, '\n');
  const std::string_view line = lines[std::clamp<std::size_t>(line_number, 1, lines.size()) - 1];
  if (contains(problem, "redefine")) return "keep only one of the two";
  if (contains(problem, "escape")) return R"(double each backslash, or use 'single quotes')";
  for (const std::string_view quote : {"“", "”", "‘", "’"}) {
    if (contains(line, quote)) return R"(replace the curly quotes with plain ones (" or '))";
  }
  if (contains(line, "\u00a0"))
    return "replace the non-breaking spaces on this line with plain ones";
  return R"(write key = value; text and values with units go in quotes ("10min"), decimals take )"
         R"(a point (0.95), and comments start with #)";
}

std::string toml_key_text(const std::string& key) {
  const bool bare = !key.empty() && std::ranges::all_of(key, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  });
  return bare ? key : to_text(key);
}

// JSON's strings, numbers and booleans are TOML's too.
std::string toml_value_text(const Json& value) {
  if (!value.is_structured()) return to_text(value);
  std::vector<std::string> parts;
  for (const auto& entry : value.items()) {
    const std::string key = value.is_object() ? toml_key_text(entry.key()) + " = " : "";
    parts.push_back(key + toml_value_text(entry.value()));
  }
  return value.is_object() ? "{ " + join(parts, ", ") + " }" : "[" + join(parts, ", ") + "]";
}

}  // namespace

TomlDocument parse_toml(const std::string& file, std::string_view text) {
  TomlDocument document{.file = file};
  refuse_deep_toml_keys(file, text);
  try {
    document.values = json_of_toml(toml::parse(text), "", document);
  } catch (const toml::parse_error& error) {
    const std::size_t line = error.source().begin.line;
    throw bad_input({file, line}, fmt::format("not valid TOML: {}", error.description()),
                    toml_syntax_advice(text, line, error.description()));
  }
  return document;
}

std::string to_toml(const Json& values) {
  std::string loose_keys;
  std::string tables;
  const auto line = [](const auto& entry) {
    return toml_key_text(entry.key()) + " = " + toml_value_text(entry.value()) + "\n";
  };
  for (const auto& top : values.items()) {
    if (!top.value().is_object()) {
      loose_keys += line(top);
      continue;
    }
    tables += "\n[" + toml_key_text(top.key()) + "]\n";
    for (const auto& entry : top.value().items()) tables += line(entry);
  }
  return std::string(trim(loose_keys + tables)) + "\n";
}

std::string member_name(const std::string& table, std::string_view key) {
  return table.empty() ? std::string(key) : fmt::format("{}.{}", table, key);
}

std::string item_name(const std::string& list, std::size_t index) {
  return fmt::format("{}[{}]", list, index);
}

}  // namespace shakedown

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/error.h"

namespace shakedown {

struct Option {
  // "--hosts", or a positional's name in capitals.
  std::string name;
  // What the value is called in the help; empty for a switch and for a positional.
  std::string value;
  std::string help;
  std::string fallback;
  bool required = false;
  // Takes several values, and may be repeated.
  bool many = false;
};

// What the user typed, by option name. An option's fallback counts as its value.
class Arguments {
 public:
  // The user typed it.
  bool has(const std::string& name) const { return typed.contains(name); }
  std::optional<std::string> find(const std::string& name) const;
  // For an option that is required or has a fallback.
  std::string text(const std::string& name) const { return find(name).value(); }
  std::vector<std::string> all(const std::string& name) const;
  // Like all(), with each value also split at commas.
  std::vector<std::string> list(const std::string& name) const;

  // The value as `parse` reads it, such as parse_duration. An error names the option.
  template <typename Parse>
  auto parsed(const std::string& name, const Parse& parse) const {
    return located({name}, [&] { return parse(text(name)); });
  }
  std::int64_t integer(const std::string& name, std::int64_t least, std::int64_t most) const;
  double number(const std::string& name, double least, double most) const;
  std::string choice(const std::string& name, const std::vector<std::string>& choices) const;

  std::map<std::string, std::vector<std::string>> typed;
  std::map<std::string, std::string> fallbacks;
  // What followed "--".
  std::vector<std::string> command;
};

}  // namespace shakedown

#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/json.h"

namespace shakedown {

// A parsed TOML file in the JSON type, so that only toml_document.cpp compiles toml++.
struct TomlDocument {
  std::string file;
  Json values;
  // By dotted name: "job.measure", "baseline.hosts[2]".
  std::map<std::string, std::size_t> lines;
};

TomlDocument parse_toml(const std::string& file, std::string_view text);

// `values` as a TOML file without comments.
std::string to_toml(const Json& values);

std::string member_name(const std::string& table, std::string_view key);
std::string item_name(const std::string& list, std::size_t index);

}  // namespace shakedown

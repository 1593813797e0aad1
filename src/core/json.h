#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "core/record_json.h"

// The whole JSON library, for the code at a boundary. It is slow to compile, so a header takes
// core/fields.h instead.
namespace shakedown {

// Bytes that are not UTF-8 become U+FFFD: a job may print anything.
std::string to_text(const Json& json, int indent = -1);

// Throws a Json::exception.
Json parse_json_text(std::string_view text);
// The result is_discarded() unless `text` is JSON.
Json try_json_text(std::string_view text);

template <typename T>
concept IsOurJsonType = HasFields<T> || HasNames<T> || is_a<T, std::optional>;

}  // namespace shakedown

template <shakedown::IsOurJsonType T>
struct nlohmann::adl_serializer<T> {
  static void to_json(shakedown::Json& json, const T& value) { shakedown::write_json(json, value); }
  static void from_json(const shakedown::Json& json, T& value) {
    shakedown::read_json(json, value);
  }
};

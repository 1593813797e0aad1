#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "text/text_source.h"

namespace shakedown {

// Keys are sorted, so an object with very many of them still reads in good time.
using JsonValue = nlohmann::json;

struct JsonDocument {
  JsonValue value;
  // The line on which it starts.
  Location where;
  std::string text;

  // For errors: the line of a key or string value, after skipping so many of its appearances.
  // The document's own line if there is none. It searches the text.
  Location where_is(std::string_view key_or_value, std::size_t skip = 0) const;
};

// The JSON objects or arrays of a file, which may hold several in a row. Throws a bad-input Error
// with the line for broken, cut-off or too deeply nested JSON, and for text between documents.
class JsonText {
 public:
  static constexpr int deepest_nesting = 200;

  explicit JsonText(TextSource& source) : source_(source) {}
  std::optional<JsonDocument> next();

 private:
  bool skip_to_document();

  TextSource& source_;
  // What is left of the source's last line.
  std::string_view rest_;
};

// A file that holds exactly one document.
JsonDocument read_json(TextSource& source);

bool starts_like_json(std::string_view head);

// Null where `value` is no object or lacks the key, so calls can be chained.
const JsonValue& member(const JsonValue& value, std::string_view key);
// Nothing unless the member is a string with something in it.
std::optional<std::string> text_member(const JsonValue& value, std::string_view key);

}  // namespace shakedown

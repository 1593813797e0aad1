#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "text/text_source.h"

namespace shakedown {

// Not Json, whose objects search their keys one by one and copy their members as they grow: a
// large file of another tool would read far slower.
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

// Gathers one document after another from lines, by their brackets.
class JsonGatherer {
 public:
  static constexpr std::size_t deepest_nesting = 200;

  explicit JsonGatherer(std::string file) : file_(std::move(file)) {}
  // Takes what belongs to the document off `line`, which starts with a bracket unless is_open().
  void add(std::string_view& line, std::size_t line_number);
  bool is_open() const { return !closers_.empty(); }
  std::size_t size() const { return text_.size(); }
  // Drops the unfinished end of a document that was cut off, and closes its brackets.
  void close();
  JsonDocument take();

 private:
  std::string file_;
  std::size_t first_line_ = 0;
  std::string text_;
  // The brackets that are owed, outermost first, and how much of `text_` they could close.
  std::string closers_;
  std::size_t closable_ = 0;
};

// The JSON objects or arrays of a file, which may hold several in a row. Throws a bad-input Error
// with the line for broken, cut-off or too deeply nested JSON, and for text between documents.
class JsonText {
 public:
  explicit JsonText(TextSource& source) : source_(source) {}
  std::optional<JsonDocument> next();

 private:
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
// Nothing unless it is a number.
std::optional<double> number_member(const JsonValue& value, std::string_view key);
// Also a number that is written as a string.
std::optional<double> numeric_member(const JsonValue& value, std::string_view key);
// Empty unless it is an array.
const JsonValue& array_member(const JsonValue& value, std::string_view key);

}  // namespace shakedown

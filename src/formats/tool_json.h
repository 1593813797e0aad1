#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "formats/tool_lines.h"
#include "text/json_text.h"

namespace shakedown::formats {

struct ToolDocument {
  JsonValue value;
  // Otherwise it was cut off, and holds what came before the cut.
  bool whole = false;
};

// Gathers the JSON objects among a tool's other lines.
class ToolJson {
 public:
  static constexpr std::size_t largest_document_bytes = std::size_t{256} << 20;

  explicit ToolJson(std::string file) : file_(std::move(file)) {}
  // False if the line is no part of a document.
  bool read(const ToolLine& line);
  // The documents that have ended since the last call; with `last`, an open one too.
  std::vector<ToolDocument> take(bool last);

 private:
  void follow(std::string_view text, std::size_t line_number);
  void end_document();

  std::string file_;
  std::size_t first_line_ = 0;
  std::string text_;
  // The brackets that are owed, outermost first, and how much of `text_` they could close.
  std::string closers_;
  std::size_t closable_ = 0;
  bool indented_ = false;
  std::vector<ToolDocument> documents_;
};

// Nothing unless it is a number.
std::optional<double> number_member(const JsonValue& value, std::string_view key);
// Empty unless it is an array.
const JsonValue& array_member(const JsonValue& value, std::string_view key);

}  // namespace shakedown::formats

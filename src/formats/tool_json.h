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

  explicit ToolJson(const std::string& file) : file_(file), json_(file) {}
  // False if the line is no part of a document.
  bool read(const ToolLine& line);
  // The documents that have ended since the last call; with `last`, an open one too.
  std::vector<ToolDocument> take(bool last);

 private:
  void end_document();

  std::string file_;
  JsonGatherer json_;
  bool indented_ = false;
  std::vector<ToolDocument> documents_;
};

}  // namespace shakedown::formats

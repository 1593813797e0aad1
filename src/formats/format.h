#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/record_json.h"
#include "document/document.h"
#include "text/text_source.h"

namespace shakedown::formats {

// What `inspect` says of one file.
struct Inspection {
  template <typename Summary>
  Inspection(Summary record, Blocks blocks, std::vector<std::string> file_warnings)
      : summary(std::move(record)), shown(std::move(blocks)), warnings(std::move(file_warnings)) {}

  AnyRecord summary;
  Blocks shown;
  std::vector<std::string> warnings;
  // What a folder's list must say of the file first.
  std::string lead;
};

// A kind of file. The table of them all is in inspect/kinds.cpp.
struct Format {
  // Jobs print a tool's output on their way, so a tool yields to a text with steps. Of a preamble,
  // which jobs print as a matter of course, nothing is said where it stands in another file.
  enum class Role { file, tool, preamble };

  std::string kind;
  std::function<bool(std::string_view head)> claims;
  std::function<Inspection(TextSource& text)> inspect;
  Role role = Role::file;
  // Whether another kind of file holds this tool's output, where `claims` is too lax to tell.
  std::function<bool(std::string_view text)> occurs_in;
};

// What is shown of a tool's output.
struct ToolAnswer {
  // One line that can stand alone.
  std::string headline;
  Table table;
  // What it means, and what to do.
  std::vector<std::string> notes;

  template <typename Summary>
  Inspection with(const Summary& summary, bool complete) const {
    Inspection found(summary, {Paragraph{headline + (complete ? "" : " (incomplete)")}}, {});
    if (!table.rows.empty()) found.shown.emplace_back(table);
    found.shown.emplace_back(Lines{notes});
    if (!complete) {
      found.warnings.emplace_back(
          "the output is cut off or the tool failed, so it may hide a fault; run the tool again to "
          "its end");
    }
    return found;
  }
};

template <typename Number>
std::string count_cell(const std::optional<Number>& count) {
  return count ? std::to_string(*count) : unknown;
}

inline std::string gigabytes_cell(std::optional<double> gb_per_s) {
  return gb_per_s ? format_number(*gb_per_s) + " GB/s" : unknown;
}

inline std::optional<std::string> unless_empty(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

}  // namespace shakedown::formats

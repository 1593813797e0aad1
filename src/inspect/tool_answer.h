#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/json.h"
#include "core/units.h"
#include "document/table.h"
#include "options/command.h"

namespace shakedown::inspect {

// What `inspect` says of a tool's output.
struct ToolAnswer {
  // One line that can stand alone.
  std::string headline;
  Table table;
  // What it means, and what to do.
  std::vector<std::string> notes;
  bool complete = true;

  Reply reply(Json summary) const {
    summary["complete"] = complete;
    std::string text = headline + (complete ? "\n" : " (incomplete)\n");
    if (!table.rows.empty()) text += "\n" + to_terminal(table);
    if (!notes.empty()) text += "\n";
    for (const std::string& note : notes) text += note + "\n";
    Reply answer{.json = std::move(summary), .text = text};
    if (!complete) {
      answer.warnings.emplace_back(
          "the output is cut off or the tool failed, so it may hide a fault; run the tool again to "
          "its end");
    }
    return answer;
  }
};

template <typename Number>
std::string count_cell(const std::optional<Number>& count) {
  return count ? std::to_string(*count) : unknown;
}

inline std::string microseconds_cell(std::optional<double> microseconds) {
  return microseconds ? format_duration(Seconds{*microseconds / 1e6}) : unknown;
}

inline std::string gigabytes_cell(std::optional<double> gb_per_s) {
  return gb_per_s ? format_number(*gb_per_s) + " GB/s" : unknown;
}

inline Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace shakedown::inspect

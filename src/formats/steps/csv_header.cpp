#include "formats/steps/csv_header.h"

#include <algorithm>

#include "core/text.h"
#include "text/csv.h"

namespace shakedown::formats {
namespace {

std::optional<CsvHeader> header_split_at(char separator, std::string_view text,
                                         const Location& where) {
  static const std::vector<std::string> known = {"step",    "step_time_s", "step_time_ms", "tokens",
                                                 "samples", "timestamp",   "status",       "loss"};
  const std::vector<std::string> cells = split_cells(text, separator);
  CsvHeader header{separator, cells.size(), {}, {}};
  std::optional<std::string> twice;
  for (std::size_t at = 0; at < cells.size(); ++at) {
    const std::string key = column_key(cells[at]);
    const auto name = std::ranges::find(known, key, column_key);
    if (name == known.end()) {
      if (!key.empty()) header.unknown_columns.push_back(cells[at]);
    } else if (!header.columns.emplace(*name, at).second) {
      twice = *name;
    }
  }
  const bool in_seconds = header.columns.contains("step_time_s");
  if (!header.columns.contains("step") ||
      !(in_seconds || header.columns.contains("step_time_ms"))) {
    return std::nullopt;
  }
  if (twice) throw bad_input(where, "there are two columns " + *twice, "remove or rename one");
  return header;
}

}  // namespace

std::optional<CsvHeader> read_csv_header(std::string_view text, const Location& where) {
  for (const char separator : {',', ';', '\t', '|'}) {
    if (text.find(separator) == std::string_view::npos) continue;
    if (auto header = header_split_at(separator, text, where)) return header;
  }
  return std::nullopt;
}

}  // namespace shakedown::formats

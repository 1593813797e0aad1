#include "text/csv.h"

#include <re2/re2.h>

#include <algorithm>
#include <cctype>

#include "core/text.h"

namespace shakedown {
namespace {

std::string tidy_cell(const std::string& cell) {
  if (std::ranges::none_of(cell, [](unsigned char c) { return c > 127; })) {
    return std::string(trim(cell));
  }
  std::string tidy = replace_all(replace_all(cell, "\u00a0", " "), "\u202f", " ");
  tidy = replace_all(replace_all(tidy, "\u2212", "-"), "\u200b", "");
  return std::string(trim(tidy));
}

}  // namespace

std::vector<std::string> split_cells(std::string_view line, char separator) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (line[at] == separator && !quoted) {
      cells.emplace_back();
    } else if (line[at] != '"' || (!quoted && !trim(cells.back()).empty())) {
      cells.back() += line[at];
    } else if (quoted && line.substr(at).starts_with("\"\"")) {
      cells.back() += line[at++];
    } else {
      quoted = !quoted;
    }
  }
  std::ranges::transform(cells, cells.begin(), tidy_cell);
  return cells;
}

std::string column_key(std::string_view heading) {
  std::string key = to_lower(heading);
  std::erase_if(key, [](unsigned char c) { return std::isalnum(c) == 0; });
  return key;
}

std::optional<std::size_t> column_of(std::string_view key, std::string_view header,
                                     char separator) {
  const std::vector<std::string> cells = split_cells(header, separator);
  const auto found = std::ranges::find(cells, key, column_key);
  return found == cells.end() ? std::nullopt : std::optional<std::size_t>(found - cells.begin());
}

std::string plain_number(std::string_view cell, char decimal_mark) {
  static const RE2 grouped_with_point(R"([-+]?[1-9]\d{0,2}(?:[, '’]\d{3})+(?:\.\d*)?)");
  static const RE2 grouped_with_comma(R"([-+]?[1-9]\d{0,2}(?:[. '’]\d{3})+(?:,\d*)?)");
  std::string number(cell);
  if (RE2::FullMatch(number, decimal_mark == '.' ? grouped_with_point : grouped_with_comma)) {
    std::erase_if(number,
                  [&](char c) { return (c < '0' || c > '9') && c != '-' && c != decimal_mark; });
  }
  if (decimal_mark == ',') std::ranges::replace(number, ',', '.');
  return number;
}

}  // namespace shakedown

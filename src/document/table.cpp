#include "document/table.h"

#include <algorithm>
#include <cctype>

namespace shakedown {
namespace {

std::size_t characters_in(const std::string& utf8) {
  return std::ranges::count_if(utf8, [](unsigned char c) { return (c & 0xC0) != 0x80; });
}

}  // namespace

std::string printable(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(
      line, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return line;
}

bool Table::is_numeric(std::size_t column) const {
  return !header.empty() && std::ranges::all_of(rows, [&](const std::vector<std::string>& row) {
    return column >= row.size() || row[column].empty() || row[column] == unknown ||
           std::isdigit(static_cast<unsigned char>(row[column][0])) != 0;
  });
}

std::string to_terminal(const Table& table) {
  std::vector<std::vector<std::string>> lines = table.rows;
  if (!table.header.empty()) lines.insert(lines.begin(), table.header);
  std::vector<std::size_t> widths;
  for (auto& cells : lines) {
    widths.resize(std::max(widths.size(), cells.size()));
    for (std::size_t i = 0; i < cells.size(); ++i) {
      cells[i] = printable(cells[i]);
      widths[i] = std::max(widths[i], characters_in(cells[i]));
    }
  }
  std::vector<bool> to_the_right(widths.size());
  for (std::size_t i = 0; i < widths.size(); ++i) to_the_right[i] = table.is_numeric(i);
  std::string text;
  for (const auto& cells : lines) {
    std::string line;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const std::string padding(widths[i] - characters_in(cells[i]), ' ');
      line += "  " + (to_the_right[i] ? padding + cells[i] : cells[i] + padding);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

}  // namespace shakedown

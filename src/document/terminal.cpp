#include <algorithm>
#include <cctype>

#include "core/text.h"
#include "document/document.h"

namespace shakedown {
namespace {

std::size_t characters_in(const std::string& utf8) {
  return std::ranges::count_if(utf8, [](unsigned char c) { return (c & 0xC0) != 0x80; });
}

struct TerminalText {
  std::string operator()(const Subheading& heading) const { return heading.text + "\n"; }
  std::string operator()(const Paragraph& paragraph) const {
    return Lines{{paragraph.text}}.text();
  }
  std::string operator()(const Lines& lines) const { return lines.text(); }
  std::string operator()(const List& list) const {
    std::string text;
    for (const std::string& item : list.items) text += "  - " + item + "\n";
    return text;
  }
  std::string operator()(const Quotation& quotation) const {
    return quotation.source + ": " + in_quotes(quotation.text) + "\n";
  }
  std::string operator()(const Preformatted& block) const { return block.text; }
  std::string operator()(const Table& table) const { return to_terminal(table); }
  // These two are for a page, where there is room.
  std::string operator()(const FoldedTable&) const { return ""; }
  std::string operator()(const Plot&) const { return ""; }
};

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

std::string Lines::text() const {
  std::string all;
  for (const std::string& line : items) {
    if (!line.empty()) all += line + "\n";
  }
  return all;
}

std::string to_terminal(const Blocks& blocks) {
  std::string text;
  bool wants_gap = false;
  for (const Block& block : blocks) {
    const std::string shown = std::visit(TerminalText{}, block);
    if (shown.empty()) continue;
    text += (wants_gap ? "\n" : "") + shown;
    wants_gap = !std::holds_alternative<Subheading>(block);
  }
  return text;
}

}  // namespace shakedown

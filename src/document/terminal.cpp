#include "core/text.h"
#include "document/document.h"

namespace shakedown {
namespace {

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

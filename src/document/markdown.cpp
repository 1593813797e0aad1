#include <fmt/format.h>

#include <cctype>

#include "core/text.h"
#include "document/document.h"

namespace shakedown {
namespace {

bool is_letter_or_digit(const std::string& text, std::size_t at) {
  return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
}

// One line that renders as typed, wherever it stands.
std::string escape_markdown(std::string_view typed) {
  const std::string text(trim(printable(typed)));
  const std::size_t after_digits = text.find_first_not_of("0123456789");
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::string_view c(&text[i], 1);
    const bool inside_word =
        i > 0 && is_letter_or_digit(text, i - 1) && is_letter_or_digit(text, i + 1);
    const bool starts_list =
        (i == 0 && contains("-+", c)) ||
        (i == after_digits && contains(".)", c) && !is_letter_or_digit(text, i + 1));
    if (contains(R"(\`*[]<>|&#~$)", c) || (c == "_" && !inside_word) || starts_list)
      escaped += '\\';
    escaped += c;
  }
  return escaped;
}

std::string markdown_of(const Subheading& heading) {
  return "### " + escape_markdown(heading.text) + "\n";
}

std::string markdown_of(const Paragraph& paragraph) {
  return escape_markdown(paragraph.text) + "\n";
}

std::string markdown_of(const Lines& lines) {
  return escape_markdown(join(lines.items, " ")) + "\n";
}

std::string markdown_of(const List& list) {
  std::string markdown;
  for (const std::string& item : list.items) markdown += "- " + escape_markdown(item) + "\n";
  return markdown;
}

std::string markdown_of(const Quotation& quotation) {
  return fmt::format("> {}\n>\n> *{}*\n", escape_markdown(quotation.text),
                     escape_markdown(quotation.source));
}

std::string markdown_of(const Preformatted& block) {
  std::string fence = "```";
  while (contains(block.text, fence)) fence += '`';
  return fmt::format("{0}\n{1}{2}{0}\n", fence, block.text, block.text.ends_with('\n') ? "" : "\n");
}

std::string markdown_row(const std::vector<std::string>& cells) {
  std::string markdown = "|";
  for (const std::string& cell : cells) markdown += " " + escape_markdown(cell) + " |";
  return markdown + "\n";
}

std::string markdown_of(const Table& table) {
  std::string markdown;
  if (table.header.empty()) {
    for (const std::vector<std::string>& row : table.rows) {
      // A row without a name goes on from the one above.
      markdown += row.at(0).empty() ? "  " : "- **" + escape_markdown(row.at(0)) + ":** ";
      markdown += escape_markdown(row.at(1)) + "\n";
    }
    return markdown;
  }
  markdown = markdown_row(table.header) + "|";
  for (std::size_t i = 0; i < table.header.size(); ++i) {
    markdown += table.is_numeric(i) ? "--:|" : "---|";
  }
  markdown += "\n";
  for (const std::vector<std::string>& row : table.rows) markdown += markdown_row(row);
  return markdown;
}

std::string markdown_of(const FoldedTable& folded) {
  return "**" + escape_markdown(folded.title) + "**\n\n" + markdown_of(folded.table);
}

std::string markdown_of(const Plot& /*plot*/) { return ""; }

}  // namespace

std::string to_markdown(const Document& document) {
  std::string markdown = fmt::format("# {}\n\n**{}**\n", escape_markdown(document.full_title()),
                                     escape_markdown(document.headline));
  if (document.notice) markdown += "\n> " + escape_markdown(*document.notice) + "\n";
  for (const Section& section : document.sections) {
    markdown += "\n## " + escape_markdown(section.title) + "\n";
    for (const Block& block : section.blocks) {
      const std::string text =
          std::visit([](const auto& content) { return markdown_of(content); }, block);
      if (!text.empty()) markdown += "\n" + text;
    }
  }
  return markdown;
}

}  // namespace shakedown

#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "document/plot.h"
#include "document/table.h"

// What a report says, apart from its format. Every string is plain text; renderers escape it.
namespace shakedown {

struct Subheading {
  std::string text;
};

struct Paragraph {
  std::string text;
};

// Sentences that stand one under the other. Empty ones are left out.
struct Lines {
  std::vector<std::string> items;

  std::string text() const;
};

struct List {
  std::vector<std::string> items;
};

// Someone else's words.
struct Quotation {
  std::string text;
  std::string source;
};

struct Preformatted {
  std::string text;
};

// A table for look-up, closed until the reader opens it.
struct FoldedTable {
  std::string title;
  Table table;
};

using Block = std::variant<Subheading, Paragraph, Lines, List, Quotation, Preformatted, Table,
                           FoldedTable, Plot>;

using Blocks = std::vector<Block>;

struct Section {
  std::string title;
  Blocks blocks;

  void add(Block block) { blocks.push_back(std::move(block)); }
};

// The colour of a page's outcome.
enum class Tone { neutral, good, bad, undecided };

struct Document {
  std::string title;
  // One word that is set large, such as "accept". It may be empty.
  std::string outcome;
  Tone tone = Tone::neutral;
  std::string headline;
  // What no reader of the headline may miss.
  std::optional<std::string> notice;
  std::vector<Section> sections;

  std::string full_title() const { return outcome.empty() ? title : title + ": " + outcome; }
};

// With an empty line between blocks, but none after a subheading.
std::string to_terminal(const Blocks& blocks);
std::string to_html(const Document& document);
std::string to_markdown(const Document& document);

}  // namespace shakedown

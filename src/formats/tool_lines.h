#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "text/json_text.h"
#include "text/regex.h"

namespace shakedown::formats {

struct ToolLine {
  // The launcher's label, such as "3" or "node7". May be empty.
  std::string_view host;
  // What the tool printed, with its indentation.
  std::string_view text;
  // With the label and timestamps, but without colour.
  std::string_view whole;
  std::string_view file;
  std::size_t number = 0;
  // It is the last line and has no line end.
  bool unfinished = false;
};

// Gives `read` the lines of a tool, without what terminals, launchers and loggers put around them.
// Blank lines are left out.
void read_tool_lines(TextSource& source, const std::function<void(const ToolLine&)>& read);

// Feeds each host's lines to a Parser of its own through `read(const ToolLine&)`, so interleaved
// hosts do not mix. The parsers come back in order of appearance, each with its `host` set.
template <typename Parser>
std::vector<Parser> read_by_host(TextSource& source) {
  std::vector<Parser> parsers;
  std::map<std::string, std::size_t> places;
  read_tool_lines(source, [&](const ToolLine& line) {
    const auto [place, is_new] = places.try_emplace(std::string(line.host), parsers.size());
    if (is_new) parsers.emplace_back().host = line.host;
    parsers[place->second].read(line);
  });
  return parsers;
}

struct ToolDocument {
  JsonValue value;
  // Otherwise it was cut off, and holds what came before the cut.
  bool whole = false;
};

// Gathers the JSON objects among a tool's other lines.
class ToolJson {
 public:
  // False if the line is no part of a document.
  bool read(const ToolLine& line);
  // The documents that have ended since the last call; with `last`, an open one too.
  std::vector<ToolDocument> take(bool last);

 private:
  void end_document();

  JsonGatherer json_{""};
  bool indented_ = false;
  std::vector<ToolDocument> documents_;
};

// Whether the regular expression occurs in `head`, colour aside. Lines keep their prefixes.
bool mentions(std::string_view head, const std::string& pattern);

// Keeps the first few distinct messages, shortened and without control characters.
void keep_message(std::vector<std::string>& messages, std::string_view message);
std::string printable(std::string_view text);
inline std::string from_host(const std::string& host, const std::string& message) {
  return host.empty() ? message : host + ": " + message;
}

// The first address in `text`, as "0000:4a:00" however it was spelt. Empty if there is none.
std::string pci_address_in(std::string_view text);

}  // namespace shakedown::formats


#include <re2/re2.h>

#include <algorithm>
#include <optional>

#include "core/host.h"
#include "core/text.h"
#include "formats/hosts_file.h"
#include "formats/prefixed_document.h"
#include "text/csv.h"
#include "text/json_text.h"

namespace shakedown::formats {
namespace {

std::vector<std::string> host_names_in_json(TextSource& source) {
  const JsonDocument document = read_json(source);
  const JsonValue& json = document.value;
  const auto refusal = [&](const std::string& cause) {
    return bad_input(document.where, cause,
                     "give the output of `shakedown place --json`, or one host a line");
  };
  const JsonValue* list = &json;
  for (const char* key : {"ranks", "order"}) {
    if (json.contains(key)) list = &json.at(key);
  }
  if (!list->is_array()) throw refusal("the JSON has no list called `order` or `ranks`");
  std::vector<std::string> names;
  for (const JsonValue& entry : *list) {
    const JsonValue& name = entry.contains("host") ? entry.at("host") : entry;
    if (!name.is_string()) throw refusal("the JSON's list holds something other than host names");
    names.push_back(name.get<std::string>());
  }
  return names;
}

std::vector<std::string> host_names_in_line(std::string line) {
  static const RE2 rank_prefix(R"(^rank\s+\d+\s*=)");
  static const RE2 keys(R"(\s+[\w-]+\s*=.*)");
  static const RE2 separators(R"([\s,;]+)");
  static const RE2 plain_name(R"(\w[\w.:%-]*)");
  RE2::Replace(&line, rank_prefix, "");
  RE2::Replace(&line, keys, "");
  RE2::GlobalReplace(&line, separators, " ");
  const std::vector<std::string_view> words = split_words(line);
  if (words.empty()) return {};
  std::vector<std::string> names = expand_host_list(join({words.begin(), words.end()}, ","));
  for (const std::string& name : names) {
    if (!RE2::FullMatch(name, plain_name) || parse_integer(name)) {
      throw bad_input({}, in_quotes(name) + " is not a host name",
                      "write one host or range a line, and start a comment with #");
    }
  }
  return names;
}

std::vector<std::string> host_names_in_lines(TextSource& source) {
  std::vector<std::string> names;
  std::optional<std::size_t> column;
  while (const auto whole_line = source.next_line()) {
    std::string line = without_comment(*whole_line);
    std::erase_if(line, [](char c) { return c == '"' || c == '\''; });
    line = std::string(trim(line));
    if (line.empty()) continue;
    const std::size_t mark = line.find_first_of(",;\t");
    const char separator = mark == std::string::npos ? ',' : line[mark];
    if (column) {
      const std::vector<std::string_view> cells = split(line, separator);
      if (*column >= cells.size()) {
        throw bad_input(source.where(), "the row has no host", "complete the row, or remove it");
      }
      line = std::string(cells[*column]);
    } else if (names.empty()) {
      column = column_of("host", line, separator);
      if (column) continue;
    }
    located(source.where(), [&] {
      for (std::string& name : host_names_in_line(line)) {
        if (names.empty() || names.back() != name) names.push_back(std::move(name));
      }
      check_host_count(names.size());
    });
  }
  return names;
}

}  // namespace

std::vector<std::string> read_host_names(const std::string& path) {
  TextSource source = open_document(path);
  std::vector<std::string> names =
      starts_like_json(source.head()) ? host_names_in_json(source) : host_names_in_lines(source);
  source.require_whole_gzip();
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

}  // namespace shakedown::formats

#include "formats/line_prefixes.h"

#include "core/text.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

// Some tools start their own lines as pdsh does.
bool is_tool_name(std::string_view word) {
  return word == "iperf3" || word == "ping6" || word == "ping4" || word == "sockperf" ||
         word == "libfabric" || word.starts_with("fi_");
}

// A logger may put a bar after its timestamp, and a table's row starts with one too.
bool starts_with_loggers_bar(std::string_view text) {
  if (!text.starts_with("| ")) return trim(text) == "|";
  return text.starts_with("| |") || !trim(text).ends_with('|');
}

}  // namespace

bool drop_line_timestamp(re2::StringPiece& rest) {
  // Only the form with a weekday ends in a year. After any other, 2048 is the line's own number.
  static const Regex timestamp(
      R"((?:\[?(?:[A-Z][a-z]{2} [A-Z][a-z]{2} +\d\d? \d\d:\d\d:\d\d(?: [A-Z]{3,4})? 20\d\d|)"
      R"((?:\d{4}[-/]\d\d[-/]\d\d[T _]|(?:[A-Z][a-z]{2} )?[A-Z][a-z]{2} +\d\d? )?)"
      R"(\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d| [A-Z]{2,3}T| UTC)?)\]?|)"
      R"(\[ *\d+\.\d+\]|\d{10}\.\d+|std(?:out|err) [FP])(?::| -)?(?:[ \t]|$))");
  if (!RE2::Consume(&rest, timestamp)) return false;
  if (starts_with_loggers_bar({rest.data(), rest.size()})) {
    rest.remove_prefix(rest.size() > 1 ? 2 : 1);
  }
  return true;
}

bool drop_host_label(re2::StringPiece& rest, std::string_view& host, bool any_word) {
  static const Regex label(
      R"( *\d+:(?: |$)|\[[A-Za-z_]*\d+\]: ?|\[\d+,\d+\](?:<std\w+>:|: )|\[\d\d?\] |)"
      R"(\[pod/[^\]]+\] |[\w.-]+\d +\| |[\w.-]+ [\w.-]+\[\d+\]: |\w*[\d.-][\w.-]*: )");
  static const Regex word_label(R"((\w+):(?: |$))");
  re2::StringPiece after = rest;
  if (!RE2::Consume(&after, label) && !(any_word && RE2::Consume(&after, word_label))) return false;
  static const Regex name_in_label(R"(^[ \[]*(?:\d+,|pod/)?([\w.-]+))");
  re2::StringPiece name;
  RE2::PartialMatch(rest.substr(0, rest.size() - after.size()), name_in_label, &name);
  if (is_tool_name({name.data(), name.size()})) return false;
  if (host.empty()) host = {name.data(), name.size()};
  rest = after;
  return true;
}

}  // namespace shakedown::formats

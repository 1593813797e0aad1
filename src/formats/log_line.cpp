#include "formats/log_line.h"

#include <algorithm>
#include <cctype>
#include <chrono>

#include "core/text.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

// `zone` is empty, "Z", "+01", "-0700" or "+05:30".
int zone_offset_s(std::string_view zone) {
  if (zone.size() < 3) return 0;
  const auto hours = parse_integer(zone.substr(1, 2)).value_or(0);
  const auto minutes =
      zone.size() > 3 ? parse_integer(zone.substr(zone.size() - 2)).value_or(0) : 0;
  return static_cast<int>((zone[0] == '-' ? -60 : 60) * (hours * 60 + minutes));
}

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

std::string_view without_colour(std::string_view line, std::string& scratch) {
  if (line.find('\x1b') == std::string_view::npos) return line;
  static const Regex escape_code(R"(\x1b\[[0-9;?]*[ -/]*[@-~])");
  scratch = line;
  RE2::GlobalReplace(&scratch, escape_code, "");
  return scratch;
}

LabelledLine split_rank_label(std::string_view line) {
  static const Regex labels(
      R"((?:\s*(?:\d+:(?: |$)|\[[A-Za-z_]*\d+\]: ?|\[\d+,\d+\]<std(?:out|err)>: ?|)"
      R"(\[pod/[^\]]+\] |[A-Za-z][\w.-]*\d: ))+)");
  std::string_view rest = line;
  labels.take(rest);
  return {trim(line.substr(0, line.size() - rest.size())), rest};
}

bool take_timestamp(std::string_view& rest) {
  // Only the form with a weekday ends in a year. After any other, 2048 is the line's own number.
  static const Regex timestamp(
      R"((?:\[?(?:[A-Z][a-z]{2} [A-Z][a-z]{2} +\d\d? \d\d:\d\d:\d\d(?: [A-Z]{3,4})? 20\d\d|)"
      R"((?:\d{4}[-/]\d\d[-/]\d\d[T _]|(?:[A-Z][a-z]{2} )?[A-Z][a-z]{2} +\d\d? )?)"
      R"(\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d| [A-Z]{2,3}T| UTC)?)\]?|)"
      R"(\[ *\d+\.\d+\]|\d{10}\.\d+|std(?:out|err) [FP])(?::| -)?(?:[ \t]|$))");
  if (!timestamp.take(rest)) return false;
  if (starts_with_loggers_bar(rest)) rest.remove_prefix(rest.size() > 1 ? 2 : 1);
  return true;
}

bool take_host_label(std::string_view& rest, std::string_view& host, bool any_word) {
  static const Regex label(
      R"( *\d+:(?: |$)|\[[A-Za-z_]*\d+\]: ?|\[\d+,\d+\](?:<std\w+>:|: )|\[\d\d?\] |)"
      R"(\[pod/[^\]]+\] |[\w.-]+\d +\| |[\w.-]+ [\w.-]+\[\d+\]: |\w*[\d.-][\w.-]*: )");
  static const Regex word_label(R"((\w+):(?: |$))");
  static const Regex name_in_label(R"(^[ \[]*(?:\d+,|pod/)?([\w.-]+))");
  std::string_view after = rest;
  if (!label.take(after) && !(any_word && word_label.take(after))) return false;
  const std::string_view name = name_in_label.search(rest.substr(0, rest.size() - after.size()))[1];
  if (is_tool_name(name)) return false;
  if (host.empty()) host = name;
  rest = after;
  return true;
}

LabelledLine split_line_prefixes(std::string_view line, bool any_word) {
  std::string_view host;
  for (int count = 0; count < most_line_prefixes; ++count) {
    if (!take_timestamp(line) && !take_host_label(line, host, any_word && host.empty())) break;
  }
  return {host, line};
}

std::optional<double> find_timestamp(std::string_view text) {
  static const Regex date_and_time(
      R"((?:\b(\d{4})[-/](\d\d?)[-/](\d\d?)|\b(\d{4})(\d\d)(\d\d)|\b[IWEF](\d\d)(\d\d)))"
      R"([T _](\d\d?):(\d\d):(\d\d(?:[.,]\d+)?)(?: ?([AP]M)\b)?(Z|[+-]\d\d(?::?\d\d)?\b| [+-]\d{4}\b)?)");
  const Groups group = date_and_time.search(text);
  if (!group) return std::nullopt;
  const auto number = [&](std::size_t at) { return static_cast<int>(group.integer(at)); };
  // Only one of the three ways to write the date matched; the others count as 0.
  const int year = number(1) + number(4);
  const std::chrono::year_month_day date{
      std::chrono::year(year == 0 ? 2001 : year),
      std::chrono::month(static_cast<unsigned>(number(2) + number(5) + number(7))),
      std::chrono::day(static_cast<unsigned>(number(3) + number(6) + number(8)))};
  const int hour = group[12].empty() ? number(9) : number(9) % 12 + (group[12] == "PM" ? 12 : 0);
  const double second = parse_finite(replace_all(group[11], ",", ".")).value_or(0);
  const bool date_exists = year == 0 ? date.month().ok() && date.day().ok() : date.ok();
  if (!date_exists || hour > 23 || number(10) > 59 || second >= 61) return std::nullopt;
  const auto days = static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count());
  return days * 86400 + hour * 3600 + number(10) * 60 + second - zone_offset_s(trim(group[13]));
}

std::optional<std::string_view> value_after(std::string_view line, std::string_view name) {
  for (std::size_t at = line.find(name); at != std::string_view::npos;
       at = line.find(name, at + 1)) {
    std::string_view rest = line.substr(at + name.size());
    if (at > 0 && is_name_character(line[at - 1])) continue;
    if (rest.empty() || is_name_character(rest[0])) continue;
    rest.remove_prefix(std::min(rest.find_first_not_of("=:\"' \t"), rest.size()));
    // Argument dumps lead up to the value with dots.
    if (rest.starts_with("..") || rest.starts_with(". ")) {
      rest.remove_prefix(std::min(rest.find_first_not_of(". "), rest.size()));
    }
    return rest.substr(0, rest.find_first_of(" \t,|]}\"'"));
  }
  return std::nullopt;
}

}  // namespace shakedown::formats

#include "formats/prefixed_document.h"

#include <algorithm>

#include "core/text.h"
#include "formats/capacity.h"
#include "formats/fault_trace.h"
#include "formats/log_line.h"
#include "formats/nccl/nccl_tests_reader.h"
#include "formats/topology/topology_file.h"
#include "formats/trace/trace_reader.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

constexpr std::size_t longest_line_prefix = 4096;
constexpr std::size_t longest_colour_code = 32;

int drop_document_prefixes(std::string_view& line, int most) {
  std::string_view host;
  int count = 0;
  while (count < most && (take_timestamp(line) || take_host_label(line, host, true))) ++count;
  return count;
}

struct PrefixRemover {
  void operator()(std::string& prefixed, bool last, std::string& plain) {
    std::string uncoloured;
    std::string_view rest = prefixed;
    while (!rest.empty()) {
      std::size_t end = std::min(rest.find('\n'), rest.size());
      const bool ends_line = end < rest.size();
      if (!ends_line && !last) {
        // The block may end inside a prefix or a colour code.
        if (end < longest_line_prefix) break;
        end = std::min(end, rest.find('\x1b', end - longest_colour_code));
      }
      std::string_view text = without_colour(rest.substr(0, end), uncoloured);
      if (ends_line && text.ends_with('\r')) text.remove_suffix(1);
      if (at_line_start) drop_document_prefixes(text, prefixes);
      plain += text;
      if (ends_line) plain += '\n';
      at_line_start = ends_line;
      rest.remove_prefix(ends_line ? end + 1 : end);
    }
    prefixed.erase(0, prefixed.size() - rest.size());
  }

  // As many as the first line has, so that a number of the document's own is never taken for one.
  int prefixes = 0;
  bool at_line_start = true;
};

bool is_document_kind(std::string_view head) {
  static const Regex opening(R"(^\s*(?:\[\s*)?\{\s*")");
  if (!opening.is_in(head)) return claims_topology(head);
  return is_trace(head) || is_nccl_tests_json(head) || claims_fault_trace(head) ||
         claims_capacity(head) || claims_topology(head);
}

}  // namespace

TextSource without_document_prefixes(TextSource source) {
  const std::string_view head = source.head();
  std::string uncoloured;
  for (const std::string_view line : split(head.substr(0, longest_line_prefix), '\n')) {
    std::string_view text = without_colour(line.substr(0, line.find('\r')), uncoloured);
    const int prefixes = drop_document_prefixes(text, most_line_prefixes);
    text = trim(text);
    if (text.empty()) continue;
    if (prefixes == 0 && !contains(head, "\x1b")) break;
    // A topology may itself start its lines with hosts' names.
    if (prefixes > 0 && !trim(head).starts_with('[') && claims_topology(head)) break;
    std::string prefixed(head);
    std::string plain;
    PrefixRemover{prefixes}(prefixed, true, plain);
    if (is_document_kind(plain)) source.rewrite_with(PrefixRemover{prefixes});
    break;
  }
  return source;
}

}  // namespace shakedown::formats

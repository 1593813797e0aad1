#pragma once

#include <utility>

#include "formats/tool_lines.h"

namespace shakedown::formats {

// The runs of all hosts, for a parser that has `runs` once `end()` has been called.
template <typename Parser>
auto runs_by_host(TextSource& text, const Parser& fresh = {}) {
  decltype(Parser::runs) runs;
  for (Parser& parser : read_by_host(text, fresh)) {
    parser.end();
    for (auto& run : parser.runs) runs.push_back(std::move(run));
  }
  if (text.gzip_was_cut_off() && !runs.empty()) runs.back().complete = false;
  return runs;
}

}  // namespace shakedown::formats

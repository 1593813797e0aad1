#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "formats/format.h"
#include "formats/tool_lines.h"

// What the tools share that measure a link in runs. A Run has `errors`, `complete`, a line() for
// the terminal, and a badness(): the worst run heads the summary, and of equals the first.
namespace shakedown::formats {

template <typename Run>
struct RunsSummary {
  // Complete only if all are.
  Flat<Run> worst;
  std::vector<Run> each_run;
};
template <typename Run>
SHAKEDOWN_FIELDS(RunsSummary<Run>, worst, each_run)

inline std::string
    route_of(const std::optional<std::string>& from, const std::optional<std::string>& to) {
  return (from ? *from + " " : "") + (to ? "to " + *to : "a link");
}

// What the parser of one host's lines starts from.
template <typename Run>
struct RunsParser {
  // For a tool whose runs have a `from`.
  Run& current() { return run ? *run : run.emplace(Run{.from = unless_empty(host)}); }
  void end() {
    for (Run& each : runs) each.complete = each.complete && each.errors.empty();
  }

  std::string host;
  std::vector<Run> runs;
  // The one that is being read, where it joins `runs` only at its end.
  std::optional<Run> run;
};

template <typename Parser, typename Run = typename decltype(Parser::runs)::value_type>
Inspection inspect_runs(TextSource& text, const std::string& advice) {
  std::vector<Run> runs;
  for (Parser& parser : read_by_host<Parser>(text)) {
    parser.end();
    for (Run& run : parser.runs) runs.push_back(std::move(run));
  }
  if (runs.empty()) runs.emplace_back();
  if (text.gzip_was_cut_off()) runs.back().complete = false;
  Run worst = *std::ranges::max_element(runs, {}, &Run::badness);
  worst.complete = std::ranges::all_of(runs, &Run::complete);
  ToolAnswer answer{.headline = worst.line()};
  if (runs.size() > 1) answer.headline += " (one of " + std::to_string(runs.size()) + " runs)";
  for (const Run& run : runs) {
    if (runs.size() > 1) {
      answer.table.rows.push_back({run.line() + (run.complete ? "" : " (incomplete)")});
    }
    answer.notes.insert(answer.notes.end(), run.errors.begin(), run.errors.end());
  }
  answer.notes.push_back(advice);
  return answer.with(RunsSummary<Run>{worst, std::move(runs)}, worst.complete);
}

// `landmark` is a regular expression that only this tool's output has.
template <typename Parser>
Format format_of_runs(const char* kind, const char* landmark, const char* advice) {
  return {kind, [=](std::string_view head) { return mentions(head, landmark); },
          [=](TextSource& text) { return inspect_runs<Parser>(text, advice); }, Format::Role::tool};
}

}  // namespace shakedown::formats

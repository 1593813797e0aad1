#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "core/text.h"
#include "report/cause_text.h"
#include "report/drill_text.h"
#include "report/pilot_report.h"
#include "report/thresholds.h"
#include "report/wording.h"

namespace shakedown::report {
namespace {

// Of a screen of 24, two are left for the bill and the report's path.
constexpr std::size_t summary_lines = 22;
constexpr std::size_t fewest_note_lines = 6;
constexpr std::size_t narrow_screen = 80;
constexpr std::size_t wide_screen = 100;
constexpr std::size_t label_width = 13;

struct SummaryNote {
  std::string label;
  std::string text;
  // It keeps these where the others are cut to one.
  std::size_t least_lines = 1;
};
using WrappedLines = std::vector<std::string>;

// A word longer than the line stays whole, since it may be a path to copy.
WrappedLines wrap_words(const std::string& text, std::size_t width) {
  const std::string clean = printable(text);
  WrappedLines lines(1);
  for (const std::string_view word : split_words(clean)) {
    if (!lines.back().empty() && lines.back().size() + 1 + word.size() > width) {
      lines.emplace_back();
    }
    if (!lines.back().empty()) lines.back() += ' ';
    lines.back() += word;
  }
  return lines;
}

std::size_t explained_runs(const SideSummary& side) {
  return std::ranges::count_if(
      side.runs, [](const RunSummary& run) { return !run.failures.empty() && run.explanation; });
}

void add_cause_notes(const Evidence& evidence, const verdict::Cause& cause,
                     std::vector<SummaryNote>& notes) {
  if (!says_more_than_verdict(cause)) return;
  const bool is_repeat = evidence.gate && evidence.gate->cause == cause.evidence;
  notes.push_back({"Cause", cause_headline(cause) + (is_repeat ? "" : " " + cause.evidence), 3});
  if (!is_repeat) notes.push_back({"Try", cause.next_experiment, 2});
}

std::vector<SummaryNote> summary_notes(const Evidence& evidence, const Verdict& verdict,
                                       const verdict::Cause& cause) {
  std::vector<SummaryNote> notes;
  for (const Reason& reason : verdict.reasons) {
    if (names_a_host(reason)) continue;
    notes.push_back(notes.empty() ? SummaryNote{"Why", reason.text, 2}
                                  : SummaryNote{"", reason.text});
  }
  if (const auto next = next_step_of(evidence, verdict)) notes.push_back({"Next", *next});
  add_cause_notes(evidence, cause, notes);
  const std::size_t explained = explained_runs(verdict.candidate) +
                                (verdict.baseline ? explained_runs(*verdict.baseline) : 0);
  if (explained > 0) {
    notes.push_back({"Explained", "failures in " + counted(explained, "run") + ", by the user"});
  }
  for (const DrillResult* drill : finished_drills(evidence)) {
    notes.push_back({"Drill", "the " + drill->placement + " " + drill_in_brief(*drill)});
  }
  notes.push_back({"Size", measured_size(evidence, verdict)});
  std::vector<std::string> differences;
  differences.reserve(verdict.differences.size());
  for (const Difference& difference : verdict.differences) {
    differences.push_back(difference.setting + (difference.allowed ? " (allowed)" : ""));
  }
  if (!differences.empty()) notes.push_back({"Differs", join(differences, ", ")});
  // The user knows of a warm-up that they gave.
  if (verdict.window && (evidence.plan.finds_warmup || contains(*verdict.window, "left out"))) {
    notes.push_back({"Compared", *verdict.window});
  }
  const char* label = "Link";
  for (const std::string& link : zone_links(evidence))
    notes.push_back({std::exchange(label, ""), link});
  return notes;
}

// What no reader of the headline may miss.
std::vector<SummaryNote> leading_notes(const Evidence& evidence, const Verdict& verdict) {
  std::vector<SummaryNote> notes;
  if (const auto hosts = host_notice(verdict)) notes.push_back({"Hosts", *hosts, 4});
  if (!verdict.unchecked.empty() && !evidence.runs.empty()) {
    notes.push_back({"Unchecked", join(verdict.unchecked, ", "), 3});
  }
  if (const auto rare = missed_failures(verdict)) notes.push_back({"Could miss", *rare});
  return notes;
}

std::size_t line_count(const std::string& text) { return std::ranges::count(text, '\n'); }

// Each note gets at most `most_lines`.
std::string notes_text(const std::vector<SummaryNote>& notes, std::size_t width,
                       std::size_t most_lines) {
  const std::string cut_mark = " ...";
  std::string text;
  for (const SummaryNote& note : notes) {
    WrappedLines lines = wrap_words(note.text, width - label_width);
    if (const std::size_t kept = std::max(most_lines, note.least_lines); lines.size() > kept) {
      lines.resize(kept);
      lines.back() = wrap_words(lines.back(), width - label_width - cut_mark.size())[0] + cut_mark;
    }
    for (std::size_t i = 0; i < lines.size(); ++i) {
      text += fmt::format("  {:<{}}{}\n", i == 0 ? note.label : "", label_width - 2, lines[i]);
    }
  }
  return text;
}

// Widens, then shortens the longest notes, then leaves out the last of the unlabelled ones.
// Labelled notes go last.
std::string fit_notes(std::vector<SummaryNote> notes, std::size_t room) {
  std::string text = notes_text(notes, narrow_screen, summary_lines);
  if (line_count(text) <= room) return text;
  text = notes_text(notes, wide_screen, summary_lines);
  if (line_count(text) <= room) return text;
  const std::string pointer = "  (Shortened to fit; --json and the report have all of it.)\n";
  while (line_count(notes_text(notes, wide_screen, 1)) >= room) {
    const auto reason = std::find_if(notes.rbegin(), notes.rend(),
                                     [](const SummaryNote& note) { return note.label.empty(); });
    const auto longer = std::find_if(notes.rbegin(), notes.rend(),
                                     [](const SummaryNote& note) { return note.least_lines == 2; });
    if (reason != notes.rend()) {
      notes.erase(reason.base() - 1);
    } else if (longer != notes.rend()) {
      longer->least_lines = 1;
    } else {
      notes.pop_back();
    }
  }
  for (std::size_t most = room; most > 0 && line_count(text) >= room; --most) {
    text = notes_text(notes, wide_screen, most);
  }
  return text + pointer;
}

const char* outcome_colour(Outcome outcome) {
  if (outcome == Outcome::accept) return "\x1b[1;32m";
  return outcome == Outcome::reject ? "\x1b[1;31m" : "\x1b[1;33m";
}

}  // namespace

std::string terminal_summary(const Evidence& evidence, const Verdict& verdict,
                             const verdict::Cause& cause, bool colour) {
  std::string word = outcome_name(verdict.verdict);
  for (char& c : word) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  std::string text =
      join(wrap_words(word + ": " + headline(evidence, verdict), narrow_screen), "\n") + "\n";
  if (colour) text.replace(0, word.size(), outcome_colour(verdict.verdict) + word + "\x1b[0m");
  if (const auto notice = stand_in_notice(evidence.plan)) text += printable(*notice) + "\n";
  text += notes_text(leading_notes(evidence, verdict), wide_screen, 1);
  if (!evidence.runs.empty()) {
    const Table thresholds = threshold_table(verdict);
    if (!thresholds.rows.empty()) text += "\n" + to_terminal(thresholds);
    text += "\n" + to_terminal(sides_table(verdict));
  }
  text += "\n";
  const std::size_t used = std::min(line_count(text), summary_lines - fewest_note_lines);
  return text + fit_notes(summary_notes(evidence, verdict, cause), summary_lines - used);
}

}  // namespace shakedown::report

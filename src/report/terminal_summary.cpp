#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "core/text.h"
#include "report/pilot_report.h"
#include "report/wording.h"
#include "stages/collectives/tables.h"
#include "verdict/rules.h"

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

void add_cause_notes(const Evidence& evidence, const verdict::Cause& cause,
                     std::vector<SummaryNote>& notes) {
  using verdict::CauseKind;
  // The verdict's reasons are then all that is known.
  if (cause.kind == CauseKind::none || (cause.kind == CauseKind::unknown && !cause.lost_step))
    return;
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
  std::size_t explained = 0;
  for (const RunSummary* run : verdict::all_runs(verdict)) explained += run->explanation ? 1 : 0;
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

// As many whole sentences or clauses as fit, and the first even if it takes a little more.
WrappedLines whole_sentences(std::string text, std::size_t width, std::size_t most_lines) {
  for (const char* joint : {". ", "; ", ", or ", ", to "}) {
    while (wrap_words(text, width).size() > most_lines && contains(text, joint)) {
      text = text.substr(0, text.rfind(joint)) + ".";
    }
  }
  return wrap_words(text, width);
}

// Each note gets about `most_lines`.
WrappedLines note_lines(const std::vector<SummaryNote>& notes, std::size_t width,
                        std::size_t most_lines) {
  const std::string cut_mark = " ...";
  WrappedLines all;
  for (const SummaryNote& note : notes) {
    const std::size_t wanted = std::max(most_lines, note.least_lines);
    WrappedLines lines = whole_sentences(note.text, width - label_width, wanted);
    if (const std::size_t kept = std::max<std::size_t>(wanted, 3); lines.size() > kept) {
      lines.resize(kept);
      lines.back() = wrap_words(lines.back(), width - label_width - cut_mark.size())[0] + cut_mark;
    }
    for (std::size_t i = 0; i < lines.size(); ++i) {
      all.push_back(fmt::format("  {:<{}}{}", i == 0 ? note.label : "", label_width - 2, lines[i]));
    }
  }
  return all;
}

// Widens, then shortens the longest notes, then leaves out the last of the unlabelled ones.
// Labelled notes go last.
WrappedLines fit_notes(std::vector<SummaryNote> notes, std::size_t room) {
  WrappedLines lines;
  for (const std::size_t width : {narrow_screen, wide_screen}) {
    lines = note_lines(notes, width, summary_lines);
    if (lines.size() <= room) return lines;
  }
  while (note_lines(notes, wide_screen, 1).size() >= room) {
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
  for (std::size_t most = room; most > 0 && lines.size() >= room; --most) {
    lines = note_lines(notes, wide_screen, most);
  }
  lines.emplace_back("  (Shortened to fit; --json and the report have all of it.)");
  return lines;
}

Lines opening_lines(const Evidence& evidence, const Verdict& verdict, bool colour) {
  const std::string word = outcome_word(verdict.verdict, false);
  WrappedLines lines = wrap_words(word + ": " + headline(evidence, verdict), narrow_screen);
  lines[0].replace(0, word.size(), outcome_word(verdict.verdict, colour));
  if (const auto notice = stand_in_notice(evidence.plan)) lines.push_back(printable(*notice));
  // What no reader of the headline may miss.
  std::vector<SummaryNote> notes;
  if (const auto hosts = host_notice(verdict)) notes.push_back({"Hosts", *hosts, 4});
  if (const auto gaps = unchecked_text(evidence, verdict)) notes.push_back({"Unchecked", *gaps, 5});
  if (const auto rare = missed_failures(verdict)) notes.push_back({"Could miss", *rare});
  for (const std::string& line : note_lines(notes, wide_screen, 1)) lines.push_back(line);
  return {lines};
}

std::string other_files(const std::vector<ImportedFile>& imported) {
  std::map<std::string, int> files;
  for (const ImportedFile& file : imported) ++files[file.kind.value_or("passed over")];
  std::vector<std::string> kinds;
  kinds.reserve(files.size());
  for (const auto& [kind, count] : files) kinds.push_back(fmt::format("{} {}", count, kind));
  return "Other files, shown by --report and --json: " + join(kinds, ", ");
}

// Right under the last lines, so as not to spend a line of the screen on a gap.
void add_line(Blocks& blocks, std::string line) {
  if (!std::holds_alternative<Lines>(blocks.back())) blocks.emplace_back(Lines{});
  std::get<Lines>(blocks.back()).items.push_back(std::move(line));
}

}  // namespace

Blocks terminal_summary(const Evidence& evidence, const JudgedPilot& judged, bool colour) {
  const Verdict& verdict = judged.verdict;
  Blocks blocks = {opening_lines(evidence, verdict, colour)};
  if (!evidence.runs.empty()) {
    if (Table table = threshold_table(verdict); !table.rows.empty())
      blocks.emplace_back(std::move(table));
    blocks.emplace_back(sides_table(verdict));
  }
  const std::size_t used = std::min<std::size_t>(std::ranges::count(to_terminal(blocks), '\n') + 1,
                                                 summary_lines - fewest_note_lines);
  // Where there is no bill, its line makes up for one of those that say what is unchecked.
  const std::size_t spare = !judged.cost_sheet && !verdict.unchecked.empty() ? 1 : 0;
  const std::size_t room = summary_lines + spare - used;
  blocks.emplace_back(Lines{fit_notes(summary_notes(evidence, verdict, judged.cause), room)});
  if (!judged.imported.empty()) {
    if (evidence.runs.empty() && !judged.curves.empty()) {
      blocks.emplace_back(collectives::brief_curve_table(judged.curves));
    }
    add_line(blocks, other_files(judged.imported));
  }
  if (judged.cost_sheet) {
    for (const Block& block : models::cost_blocks(*judged.cost_sheet)) {
      if (const auto* bill = std::get_if<Paragraph>(&block)) {
        add_line(blocks, bill->text);
      } else {
        blocks.push_back(block);
      }
    }
  }
  if (judged.report) add_line(blocks, "Report: " + *judged.report);
  return blocks;
}

}  // namespace shakedown::report

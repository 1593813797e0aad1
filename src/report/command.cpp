#include <filesystem>

#include "core/text.h"
#include "os/files.h"
#include "records/recipe_secrets.h"
#include "records/run_directory.h"
#include "report/acceptance/pages.h"
#include "report/commands.h"
#include "report/pilot_report.h"
#include "report/supervised_report.h"
#include "supervise/journal.h"

namespace shakedown::report {
namespace {

SHAKEDOWN_ENUM(ReportFormat, html, markdown, csv)

template <typename Subject>
struct Written {
  Flat<Subject> subject;
  ReportFormat format = ReportFormat::html;
  // Its path, or else its text.
  std::optional<std::string> report;
  std::optional<std::string> content;
};
template <typename Subject>
SHAKEDOWN_FIELDS(Written<Subject>, subject, format, report, content)

using ReportAnswer = Answer<std::variant<Written<JudgedPilot>, Written<supervise::Standing>,
                                         Written<acceptance::JudgedCluster>>>;

struct Delivery {
  ReportFormat format;
  std::string out;

  std::string render(const Document& document) const {
    return format == ReportFormat::html ? to_html(document) : to_markdown(document);
  }

  template <typename Subject>
  ReportAnswer of(const Subject& subject, const std::string& content,
                  const std::vector<std::string>& warnings) const {
    if (out == "-")
      return {Written<Subject>{subject, format, {}, content}, {Preformatted{content}}, warnings};
    const std::string path = std::filesystem::absolute(out).lexically_normal().string();
    os::write_file_atomically(path, content);
    return {Written<Subject>{subject, format, path}, {Paragraph{"Report: " + path}}, warnings};
  }
};

// Only a pilot's report can be redacted, or written as CSV. `command` gives the others' figures.
void require_whole_page(const Arguments& arguments, ReportFormat format, const std::string& whose,
                        const std::string& command) {
  const Location folder{arguments.text("RUN_DIR")};
  if (arguments.has("--redact")) {
    throw bad_input(
        folder,
        whose +
            " report cannot be redacted: it quotes what the hosts printed, and shakedown cannot "
            "tell what in that is private",
        "write it with --format markdown and without --redact, and edit it before you share it");
  }
  if (format != ReportFormat::csv) return;
  throw bad_input(folder, whose + " report cannot be written as CSV: only a pilot has those tables",
                  "write it as HTML or Markdown, or take figures from `" + command + " --json`");
}

ReportFormat report_format(const Arguments& arguments) {
  if (arguments.has("--format")) {
    return named<ReportFormat>(arguments.choice("--format", names_of(ReportFormat{}))).value();
  }
  const std::string out = to_lower(arguments.find("--out").value_or(""));
  if (out.ends_with(".csv") || arguments.has("--table")) return ReportFormat::csv;
  return out.ends_with(".md") || out.ends_with(".markdown") ? ReportFormat::markdown
                                                            : ReportFormat::html;
}

ReportAnswer answer_report(const Arguments& arguments) {
  const ReportFormat format = report_format(arguments);
  std::optional<std::string> table;
  if (arguments.has("--table")) table = arguments.choice("--table", csv_table_names());
  if (table && format != ReportFormat::csv) {
    throw bad_input({"--table"}, "only CSV comes a table at a time", "use --format csv");
  }
  const std::string out = arguments.find("--out").value_or("-");
  if (std::error_code ignored; out.empty() || std::filesystem::is_directory(out, ignored)) {
    throw bad_input({"--out"}, in_quotes(out) + " is not a file", "name one, such as report.html");
  }
  const Delivery delivery{format, out};
  const std::string folder = arguments.text("RUN_DIR");
  if (supervise::has_journal(folder)) {
    require_whole_page(arguments, format, "a supervisor's", "status");
    const supervise::SupervisedFolder run = supervise::read_supervised_folder(folder);
    return delivery.of(run.standing, delivery.render(supervised_document(run)), {});
  }
  Evidence evidence = read_run_directory(folder);
  if (acceptance::agreement_in(evidence)) {
    require_whole_page(arguments, format, "an acceptance's", "verdict");
    const acceptance::JudgedCluster judged = acceptance::judge_cluster(evidence);
    return delivery.of(judged, delivery.render(cluster_document(evidence, judged)),
                       judged.warnings);
  }
  if (arguments.has("--redact")) {
    evidence = redacted(evidence, figures_of_recipe(evidence.plan.recipe));
  }
  const JudgedPilot judged = judge_pilot(evidence);
  return delivery.of(judged,
                     format == ReportFormat::csv
                         ? csv_report(evidence, judged.verdict, table)
                         : delivery.render(pilot_document(evidence, judged)),
                     judged.verdict.warnings);
}

}  // namespace

Command report_command() {
  return {.name = "report",
          .summary = "Write the report of any run, as HTML, Markdown or CSV",
          .example = "report runs/two-zones --out report.html",
          .options = {{.name = "RUN_DIR",
                       .help = "A run directory or a supervisor's --out, finished or not",
                       .required = true},
                      {.name = "--format",
                       .value = "FORMAT",
                       .help = "html, markdown or csv (default: by the end of FILE, else html)"},
                      {.name = "--table",
                       .value = "NAME",
                       .help = "One table of the CSV: " + join(csv_table_names(), ", ")},
                      {.name = "--redact",
                       .help = "Keep only figures, zones and states, and number the hosts"},
                      {.name = "--out",
                       .value = "FILE",
                       .help = "Where to write it (default: standard output)"}},
          .answer = answer_report};
}

}  // namespace shakedown::report

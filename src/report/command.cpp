#include <filesystem>

#include "core/text.h"
#include "os/files.h"
#include "records/recipe_secrets.h"
#include "records/run_directory.h"
#include "report/commands.h"
#include "report/csv.h"
#include "report/pilot_report.h"
#include "report/redact.h"

namespace shakedown::report {
namespace {

SHAKEDOWN_ENUM(ReportFormat, html, markdown, csv)

struct WrittenReport {
  Flat<JudgedPilot> pilot;
  ReportFormat format = ReportFormat::html;
  // Its path, or else its text.
  std::optional<std::string> report;
  std::optional<std::string> content;
};
SHAKEDOWN_FIELDS(WrittenReport, pilot, format, report, content)

ReportFormat report_format(const Arguments& arguments) {
  if (arguments.has("--format")) {
    return named<ReportFormat>(arguments.choice("--format", names_of(ReportFormat{}))).value();
  }
  const std::string out = to_lower(arguments.find("--out").value_or(""));
  if (out.ends_with(".csv") || arguments.has("--table")) return ReportFormat::csv;
  return out.ends_with(".md") || out.ends_with(".markdown") ? ReportFormat::markdown
                                                            : ReportFormat::html;
}

Answer<WrittenReport> answer_report(const Arguments& arguments) {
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
  Evidence evidence = read_run_directory(arguments.text("RUN_DIR"));
  if (arguments.has("--redact")) {
    evidence = redacted(evidence, figures_of_recipe(evidence.plan.recipe));
  }
  const JudgedPilot judged = judge_pilot(evidence);
  const auto render = format == ReportFormat::html ? to_html : to_markdown;
  const std::string content = format == ReportFormat::csv
                                  ? csv_report(evidence, judged.verdict, table)
                                  : render(pilot_document(evidence, judged));
  if (out == "-") {
    return {
        {judged, format, std::nullopt, content}, {Preformatted{content}}, judged.verdict.warnings};
  }
  const std::string path = std::filesystem::absolute(out).lexically_normal().string();
  os::write_file_atomically(path, content);
  return {{judged, format, path}, {Paragraph{"Report: " + path}}, judged.verdict.warnings};
}

}  // namespace

Command report_command() {
  return {.name = "report",
          .summary = "Write a pilot's report as one HTML page, as Markdown or as CSV",
          .example = "report runs/two-zones --out report.html",
          .options = {{.name = "RUN_DIR",
                       .help = "A pilot's run directory, finished or not",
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

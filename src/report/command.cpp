#include <filesystem>

#include "core/text.h"
#include "os/files.h"
#include "records/recipe_secrets.h"
#include "records/run_directory.h"
#include "report/acceptance/pages.h"
#include "report/commands.h"
#include "report/csv.h"
#include "report/pilot_report.h"
#include "report/redact.h"
#include "report/supervised_report.h"
#include "supervise/journal.h"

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

struct WrittenTimeline {
  Flat<supervise::Standing> job;
  ReportFormat format = ReportFormat::html;
  std::optional<std::string> report;
  std::optional<std::string> content;
};
SHAKEDOWN_FIELDS(WrittenTimeline, job, format, report, content)

struct WrittenAcceptance {
  Flat<acceptance::JudgedCluster> cluster;
  ReportFormat format = ReportFormat::html;
  std::optional<std::string> report;
  std::optional<std::string> content;
};
SHAKEDOWN_FIELDS(WrittenAcceptance, cluster, format, report, content)

using ReportAnswer = Answer<std::variant<WrittenReport, WrittenTimeline, WrittenAcceptance>>;

// `written` comes with its content.
template <typename Written>
ReportAnswer deliver_report(Written written, const std::string& out,
                            const std::vector<std::string>& warnings) {
  const std::string content = written.content.value_or("");
  if (out == "-") return {written, {Preformatted{content}}, warnings};
  const std::string path = std::filesystem::absolute(out).lexically_normal().string();
  os::write_file_atomically(path, content);
  written.report = path;
  written.content.reset();
  return {written, {Paragraph{"Report: " + path}}, warnings};
}

ReportAnswer report_supervised(const Arguments& arguments, ReportFormat format,
                               const std::string& out) {
  const std::string folder = arguments.text("RUN_DIR");
  if (format == ReportFormat::csv || arguments.has("--redact")) {
    throw bad_input({folder}, "a supervisor's report cannot be redacted or written as CSV",
                    "write it whole as HTML or Markdown, or take figures from `status --json`");
  }
  const supervise::SupervisedFolder run = supervise::read_supervised_folder(folder);
  const auto render = format == ReportFormat::html ? to_html : to_markdown;
  return deliver_report(
      WrittenTimeline{run.standing, format, std::nullopt, render(supervised_document(run))}, out,
      {});
}

ReportAnswer report_acceptance(const Arguments& arguments, const Evidence& evidence,
                               ReportFormat format, const std::string& out) {
  if (format == ReportFormat::csv || arguments.has("--redact")) {
    throw bad_input({arguments.text("RUN_DIR")},
                    "an acceptance's report cannot be redacted or written as CSV",
                    "write it whole as HTML or Markdown, or take figures from `verdict --json`");
  }
  const acceptance::JudgedCluster judged = acceptance::judge_cluster(evidence);
  const auto render = format == ReportFormat::html ? to_html : to_markdown;
  return deliver_report(WrittenAcceptance{judged, format, std::nullopt,
                                          render(acceptance::cluster_document(evidence, judged))},
                        out, judged.warnings);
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
  if (supervise::has_journal(arguments.text("RUN_DIR"))) {
    return report_supervised(arguments, format, out);
  }
  Evidence evidence = read_run_directory(arguments.text("RUN_DIR"));
  if (acceptance::agreement_in(evidence))
    return report_acceptance(arguments, evidence, format, out);
  if (arguments.has("--redact")) {
    evidence = redacted(evidence, figures_of_recipe(evidence.plan.recipe));
  }
  const JudgedPilot judged = judge_pilot(evidence);
  const auto render = format == ReportFormat::html ? to_html : to_markdown;
  const std::string content = format == ReportFormat::csv
                                  ? csv_report(evidence, judged.verdict, table)
                                  : render(pilot_document(evidence, judged));
  return deliver_report(WrittenReport{judged, format, std::nullopt, content}, out,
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

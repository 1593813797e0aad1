#include <filesystem>

#include "imports/commands.h"
#include "os/files.h"
#include "records/run_directory.h"
#include "report/acceptance/pages.h"
#include "report/pilot_report.h"
#include "verdict/policy.h"

namespace shakedown::imports {
namespace {

Evidence evidence_from_logs(const Arguments& arguments) {
  if (!arguments.has("--candidate")) {
    throw bad_input({}, "there is no candidate to judge",
                    "give a run directory, or --baseline LOG... --candidate LOG...");
  }
  if (!arguments.has("--baseline") && !arguments.has("--min-tokens-per-s") &&
      !arguments.has("--min-samples-per-s")) {
    throw bad_input({}, "there is nothing to judge the candidate by",
                    "add --baseline LOG..., --min-tokens-per-s or --min-samples-per-s");
  }
  Evidence evidence;
  import_sides(arguments.all("--baseline"), arguments.all("--candidate"),
               arguments.find("--pattern"), evidence);
  return evidence;
}

// The first pilot's candidate is the baseline for the second's, under the second's policy.
Evidence evidence_from_two_pilots(const std::string& first, const std::string& second) {
  for (const std::string& path : {first, second}) {
    if (!pilot_folder_in(path)) read_run_directory(path);  // Says why it is none.
  }
  Evidence evidence{
      .plan = {.policy = read_run_directory(pilot_folder_in(second).value()).plan.policy}};
  evidence.plan.policy.explanations.clear();
  import_sides({first}, {second}, std::nullopt, evidence);
  return evidence;
}

Evidence evidence_from_directory(const Arguments& arguments) {
  const std::vector<std::string> paths = arguments.all("RUN_DIR");
  const std::string& path = paths.front();
  if (paths.size() > 2) {
    throw bad_input({paths[2]}, "at most two run directories can be compared",
                    "put logs, or several pilots a side, after --baseline and --candidate");
  }
  if (std::error_code absent; std::filesystem::is_regular_file(path, absent) &&
                              !arguments.has("--baseline") && !arguments.has("--candidate")) {
    throw bad_input({path}, "this is a file, and not a run directory",
                    "put each log after --baseline or --candidate");
  }
  for (const char* flag : {"--baseline", "--candidate", "--pattern"}) {
    if (!arguments.has(flag)) continue;
    throw bad_input({path},
                    std::string(flag) + " is for logs, but this is taken as a run directory",
                    "give a run directory alone, or put each log after --baseline or --candidate");
  }
  return paths.size() == 1 ? read_run_directory(path) : evidence_from_two_pilots(path, paths[1]);
}

// Gives the report's whole path.
std::string write_verdict_report(const std::string& path, const Evidence& evidence,
                                 const Document& page) {
  const auto spare = [&](const std::string& log) {
    std::error_code unreadable;
    if (log != path && !std::filesystem::equivalent(log, path, unreadable)) return;
    throw bad_input({path}, "the report would overwrite this log", "give --report another name");
  };
  for (const JobRun& run : evidence.runs) spare(run.log.source);
  for (const ImportedFile& file : evidence.imported) {
    // An earlier report in a side's folder is passed over.
    if (file.kind || !file.file.ends_with(".html")) spare(file.file);
  }
  os::write_file_atomically(path, to_html(page));
  return std::filesystem::absolute(path).lexically_normal().string();
}

using VerdictAnswer = Answer<std::variant<report::JudgedPilot, acceptance::JudgedCluster>>;

VerdictAnswer answer_for_acceptance(const Arguments& arguments, const Evidence& evidence) {
  std::vector<Option> for_jobs = verdict::policy_options();
  for_jobs.push_back({.name = "--warmup"});
  for (const Option& option : for_jobs) {
    if (!arguments.has(option.name)) continue;
    throw bad_input(
        {option.name}, "this is for a job, and the folder holds an acceptance",
        "leave it out; to judge the acceptance's job, put the folder after --candidate");
  }
  acceptance::JudgedCluster judged = acceptance::judge_cluster(evidence);
  if (const std::optional<std::string> path = arguments.find("--report")) {
    judged.report =
        write_verdict_report(*path, evidence, acceptance::cluster_document(evidence, judged));
  }
  const auto answer = acceptance::cluster_answer(evidence, judged);
  return {answer.record, answer.shown, answer.warnings, answer.exit};
}

VerdictAnswer answer_verdict(const Arguments& arguments) {
  Evidence evidence =
      arguments.has("RUN_DIR") ? evidence_from_directory(arguments) : evidence_from_logs(arguments);
  if (acceptance::agreement_in(evidence)) return answer_for_acceptance(arguments, evidence);
  if (arguments.has("--warmup")) {
    const auto records = static_cast<std::size_t>(arguments.integer("--warmup", 0, 1'000'000'000));
    for (JobRun& run : evidence.runs) run.warmup_records = records;
    evidence.plan.finds_warmup = false;
  }
  verdict::apply_policy_options(arguments, evidence);

  report::JudgedPilot judged = report::judge_pilot(evidence);
  if (const std::optional<std::string> path = arguments.find("--report")) {
    judged.report = write_verdict_report(*path, evidence, report::pilot_document(evidence, judged));
  }
  const auto answer = report::pilot_answer(evidence, judged);
  return {answer.record, answer.shown, answer.warnings, answer.exit};
}

}  // namespace

Command verdict_command() {
  std::vector<Option> options = {
      {.name = "RUN_DIR",
       .help = "A run directory instead of logs; or two, to judge the second against the first",
       .many = true},
      {.name = "--baseline",
       .value = "LOG",
       .help = "One log for each repetition, a folder of them, or a run directory",
       .many = true},
      {.name = "--candidate",
       .value = "LOG",
       .help = "The same, for the side to be judged",
       .many = true},
      {.name = "--warmup",
       .value = "N",
       .help = "Records to drop from the start of each log (default: found from the steps)"},
      {.name = "--pattern",
       .value = "RE",
       .help = "A regular expression with named groups, for a log of no known framework"},
      {.name = "--report", .value = "FILE.html", .help = "Also write the report as one page"}};
  for (const Option& option : verdict::policy_options()) options.push_back(option);
  return {.name = "verdict",
          .summary = "Accept or reject a candidate, from training logs or a run directory",
          .example = "verdict --baseline a1.log a2.log a3.log --candidate b1.log b2.log b3.log",
          .options = options,
          .answer = answer_verdict};
}

}  // namespace shakedown::imports

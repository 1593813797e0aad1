#include "stages/transport/stage.h"

#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "core/text.h"
#include "formats/nccl/nccl_log_reader.h"
#include "formats/nccl/transport.h"
#include "formats/nccl/transport_table.h"
#include "options/command.h"
#include "os/files.h"
#include "stages/tuning/stage.h"

namespace shakedown::transport {
namespace {

void add_transport_proof(Section& section, const JobRun& run, const TransportProof& proof) {
  const int trial = run.repetition - tuning::trial_repetitions_from;
  const std::string name =
      trial > 0 ? fmt::format("trial {}", trial) : fmt::format("run {}", run.repetition);
  section.add(Subheading{fmt::format("{} {}: {}", run.placement, name, proof.state)});
  List lines;
  if (proof.faults.empty()) lines.items.push_back(proof.finding);
  for (const TransportFault& fault : proof.faults)
    lines.items.push_back(fault.cause + ". Next: " + fault.next_step);
  lines.items.insert(lines.items.end(), proof.notes.begin(), proof.notes.end());
  section.add(lines);
  section.add(formats::transport_table(proof));
}

Section transport_section(const Evidence& evidence) {
  Section section{section_title};
  std::set<std::string> shown;
  const auto add_if_new = [&](const JobRun& run) {
    if (run.transport && shown.insert(run.placement + run.transport->finding).second) {
      add_transport_proof(section, run, *run.transport);
    }
  };
  for (const ZoneTry& tried : evidence.zone_tries) {
    section.add(Paragraph{fmt::format("The {} was tried with one host a zone ({}): {}.",
                                      tried.placement, list_briefly(tried.hosts), tried.finding)});
  }
  if (evidence.stopped_run) add_if_new(*evidence.stopped_run);
  for (const JobRun& run : evidence.runs) add_if_new(run);
  if (!shown.empty())
    section.add(
        Paragraph{"A run with the same finding as an earlier one of its placement is not listed."});
  if (evidence.socket_control) add_if_new(*evidence.socket_control);
  return section;
}

// Whether NCCL wrote a line of it.
bool feed_nccl_file(TextSource& text, formats::NcclLogReader& reader) {
  bool has_nccl_line = false;
  while (const auto line = text.next_line()) has_nccl_line = reader.feed(*line) || has_nccl_line;
  reader.note_end_of(text);
  return has_nccl_line;
}

// A folder may hold checkpoints and the like, so a file that does not open as text is only noted.
void feed_nccl_folder(const std::string& folder, formats::NcclLogReader& reader,
                      std::vector<std::string>& silent, std::vector<std::string>& unread) {
  const std::vector<std::string> files = os::files_under(folder);
  if (files.empty()) {
    throw bad_input({folder}, "the folder has no files", "name the folder of one job's logs");
  }
  for (const std::string& file : files) {
    std::optional<TextSource> text;
    try {
      text.emplace(file);
    } catch (const Error& error) {
      unread.push_back(file + " was left out: " + error.what());
      continue;
    }
    if (!feed_nccl_file(*text, reader)) silent.push_back(file);
  }
}

Answer<TransportProof> prove_transport_of_logs(const Arguments& arguments) {
  formats::TransportExpectation expectation;
  if (arguments.has("--expect")) {
    expectation.transport = arguments.choice("--expect", formats::expectable_transports());
  }
  const std::vector<std::string> paths = arguments.all("LOG");
  formats::NcclLogReader reader(list_briefly(paths));
  std::vector<std::string> silent;
  std::vector<std::string> unread;
  for (const std::string& path : paths) {
    std::error_code ignored;
    if (path != "-" && std::filesystem::is_directory(path, ignored)) {
      feed_nccl_folder(path, reader, silent, unread);
    } else if (TextSource text(path); !feed_nccl_file(text, reader)) {
      silent.push_back(path);
    }
  }
  const NcclLog log = reader.log();
  const TransportProof proof = formats::prove_transport(log, expectation);
  Answer<TransportProof> answer{
      proof, {Preformatted{formats::transport_text(proof)}}, log.warnings};
  answer.warnings.insert(answer.warnings.end(), unread.begin(), unread.end());
  if (!silent.empty()) {
    answer.warnings.push_back("NCCL wrote no line in " + list_briefly(silent) +
                              ": run the job with NCCL_DEBUG=INFO, and mind NCCL_DEBUG_FILE");
  }
  if (proof.state != "pass")
    answer.exit = proof.state == "fail" ? ExitCode::rejected : ExitCode::inconclusive;
  return answer;
}

Command transport_command() {
  return {.name = "transport",
          .summary = "Prove from NCCL's log which network each host used",
          .example = "transport train.log --expect efa",
          .options = {{.name = "LOG",
                       .help = "The output of one job under NCCL_DEBUG=INFO: files or a folder",
                       .required = true,
                       .many = true},
                      {"--expect", "NAME",
                       "What every host must use: efa, infiniband, tcpx, socket or ofi-tcp"}},
          .answer = prove_transport_of_logs};
}

}  // namespace

// The job's own log is the proof, so this stage runs nothing.
stage::Stage transport_stage() {
  return {.name = "transport", .section = transport_section, .command = transport_command};
}

}  // namespace shakedown::transport

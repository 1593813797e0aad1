#include <fmt/format.h>

#include <set>

#include "core/text.h"
#include "formats/nccl/transport_table.h"
#include "stages/transport/stage.h"

namespace shakedown::transport {
namespace {

void add_transport_proof(Section& section, const JobRun& run, const TransportProof& proof) {
  section.add(Subheading{fmt::format("{} run {}: {}", run.placement, run.repetition, proof.state)});
  List lines;
  if (proof.faults.empty()) lines.items.push_back(proof.finding);
  for (const TransportFault& fault : proof.faults)
    lines.items.push_back(fault.cause + ". Next: " + fault.next_step);
  lines.items.insert(lines.items.end(), proof.notes.begin(), proof.notes.end());
  section.add(lines);
  section.add(formats::transport_table(proof));
}

}  // namespace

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

}  // namespace shakedown::transport

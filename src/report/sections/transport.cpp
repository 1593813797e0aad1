#include <fmt/format.h>

#include <set>

#include "core/text.h"
#include "formats/nccl/transport_table.h"
#include "report/sections/sections.h"

namespace shakedown::report {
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

std::string transport_price_text(const std::optional<verdict::TransportPrice>& price) {
  if (!price) return "The control on sockets gives no price: it failed, or did not run on TCP.";
  return fmt::format(
      "On sockets the baseline's hosts kept {:.1f}% of their throughput: the price of the "
      "transport. The candidate kept {:.1f}% of that: the price of the distance. The control is "
      "one run, so these figures have no bounds, and it does not count for the verdict.",
      100 * price->of_transport, 100 * price->of_distance);
}

}  // namespace

Section transport_section(const Evidence& evidence,
                          const std::optional<verdict::TransportPrice>& price) {
  Section section{"Transport"};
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
  if (evidence.socket_control) {
    add_if_new(*evidence.socket_control);
    section.add(Paragraph{transport_price_text(price)});
  }
  return section;
}

}  // namespace shakedown::report

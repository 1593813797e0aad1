#include "formats/nccl/transport_table.h"

#include <map>
#include <tuple>

#include "core/text.h"

namespace shakedown::formats {

Table transport_table(const TransportProof& proof) {
  struct Alike {
    std::vector<std::string> hosts;
    std::size_t processes = 0;
  };
  std::map<std::tuple<std::string, std::string, std::string>, Alike> groups;
  for (const HostTransport& host : proof.hosts) {
    Alike& alike = groups[{host.state, host.transport, host.gpudirect}];
    alike.hosts.push_back(host.name);
    alike.processes += host.processes.size();
  }
  Table table{.header = {"state", "transport", "GPUDirect", "processes", "hosts"}};
  for (const auto& [key, alike] : groups) {
    const auto& [state, transport, gpudirect] = key;
    table.rows.push_back({state, transport, gpudirect, std::to_string(alike.processes),
                          list_briefly(alike.hosts, state == "pass" ? 4 : 64)});
  }
  return table;
}

Lines transport_findings(const TransportProof& proof) {
  Lines lines;
  if (proof.faults.empty())
    lines.items.push_back("transport " + proof.state + ": " + proof.finding);
  for (const TransportFault& fault : proof.faults) {
    lines.items.push_back("transport fail: " + fault.cause);
    lines.items.push_back("  next: " + fault.next_step);
  }
  for (const std::string& note : proof.notes) lines.items.push_back("note: " + note);
  return lines;
}

std::string transport_text(const TransportProof& proof) {
  return (proof.hosts.empty() ? "" : to_terminal(transport_table(proof)) + "\n") +
         transport_findings(proof).text();
}

}  // namespace shakedown::formats

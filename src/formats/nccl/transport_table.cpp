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

std::string transport_text(const TransportProof& proof) {
  std::string text = proof.hosts.empty() ? "" : to_terminal(transport_table(proof)) + "\n";
  if (proof.faults.empty()) text += "transport " + proof.state + ": " + proof.finding + "\n";
  for (const TransportFault& fault : proof.faults) {
    text += "transport fail: " + fault.cause + "\n  next: " + fault.next_step + "\n";
  }
  for (const std::string& note : proof.notes) text += "note: " + note + "\n";
  return text;
}

}  // namespace shakedown::formats

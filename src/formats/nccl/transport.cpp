#include "formats/nccl/transport.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "core/text.h"

namespace shakedown::formats {
namespace {

std::string gpudirect_of(std::uint64_t direct, std::uint64_t channels) {
  if (channels == 0) return "unknown";
  if (direct == 0) return "off";
  return direct == channels ? "on" : "partial";
}

// A job inside one host or one NVLink domain names a network, but opens no connection over it.
bool job_needs_no_network(const NcclLog& log, const Hosts& hosts, std::size_t logged_hosts) {
  if (log.processes.empty() || log.net_channels > 0) return false;
  if (log.nodes) return *log.nodes == 1;
  if (!hosts.empty()) return hosts.size() == 1 && logged_hosts == 1;
  return logged_hosts == 1 && log.ranks && log.ranks == log.ranks_seen;
}

// What most processes use, leaving TCP aside.
std::optional<std::string> commonest_fabric(const NcclLog& log) {
  std::map<std::string, int> counts;
  for (const NcclProcess& process : log.processes) {
    const bool is_fabric =
        !transport::is_tcp(process.transport) && process.transport != transport::unknown;
    if (is_fabric) ++counts[process.transport];
  }
  if (counts.empty()) return std::nullopt;
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

std::string transport_mend(const std::string& found, const std::optional<std::string>& wanted) {
  if (wanted && transport::is_tcp(*wanted)) {
    return "see that NCCL_NET=Socket reaches every rank there; mpirun needs -x NCCL_NET";
  }
  if (found == transport::ofi_tcp) {
    return "unset FI_PROVIDER there, and check that `fi_info -p efa` lists the devices inside the "
           "job's container";
  }
  if (wanted == transport::efa) {
    return "check there, inside the job's container, that `fi_info -p efa` lists the devices and "
           "that the aws-ofi-nccl plugin is on LD_LIBRARY_PATH; or replace the host";
  }
  if (wanted == transport::infiniband) {
    return "check there, inside the job's container, that `ibv_devinfo` shows active ports and "
           "that NCCL_IB_DISABLE and NCCL_IB_HCA are as on the other hosts; or replace the host";
  }
  if (wanted)
    return "check there that the network plugin and its receive daemon run; or replace the host";
  return "check that the job's container has the fabric's devices and NCCL plugin; if TCP is "
         "meant, declare it with env = { NCCL_NET = \"Socket\" } in the recipe, or with --expect "
         "socket";
}

// `strays` all use the same transport.
TransportFault transport_fault(const std::vector<const NcclProcess*>& strays, std::size_t processes,
                               const std::optional<std::string>& wanted) {
  TransportFault fault;
  std::vector<std::string> who;
  std::optional<std::string> clue;
  for (const NcclProcess* process : strays) {
    if (fault.hosts.empty() || fault.hosts.back() != process->host)
      fault.hosts.push_back(process->host);
    who.push_back(process->rank ? fmt::format("rank {}", *process->rank)
                                : fmt::format("pid {}", process->pid));
    if (!clue) clue = process->fallback_clue;
  }
  const std::string& found = strays.front()->transport;
  fault.cause = fmt::format("{} {} {}{} in {} of the log's {} processes ({})",
                            list_briefly(fault.hosts), fault.hosts.size() == 1 ? "uses" : "use",
                            found, wanted ? " instead of " + *wanted : ", which was not asked for,",
                            strays.size(), processes, list_briefly(who, 4));
  if (clue) fault.cause += "; NCCL said " + in_quotes(*clue);
  fault.next_step = transport_mend(found, wanted);
  return fault;
}

// A plugin of a strange name may well drive the fabric that was expected.
bool may_be_wanted(const std::string& found, const std::optional<std::string>& wanted) {
  return transport::is_other(found) && !found.starts_with("ofi-") && wanted &&
         !transport::is_tcp(*wanted);
}

std::vector<TransportFault> transport_faults(const NcclLog& log,
                                             const std::optional<std::string>& wanted) {
  const std::optional<std::string> commonest = commonest_fabric(log);
  std::map<std::string, std::vector<const NcclProcess*>> strays;
  for (const NcclProcess& process : log.processes) {
    if (process.transport == transport::unknown || process.transport == wanted) continue;
    if (may_be_wanted(process.transport, wanted) && wanted != commonest) continue;
    strays[process.transport].push_back(&process);
  }
  std::vector<TransportFault> faults;
  faults.reserve(strays.size());
  for (const auto& [name, processes] : strays)
    faults.push_back(transport_fault(processes, log.processes.size(), wanted));
  return faults;
}

std::optional<std::string> wanted_transport(const NcclLog& log,
                                            const TransportExpectation& expectation) {
  if (!expectation.declares_tcp)
    return expectation.transport ? expectation.transport : commonest_fabric(log);
  for (const char* tcp : {transport::socket, transport::ofi_tcp}) {
    if (std::ranges::count(log.processes, tcp, &NcclProcess::transport) > 0) return tcp;
  }
  return commonest_fabric(log);
}

void add_silent_hosts(TransportProof& proof, const Hosts& hosts) {
  // The log may know them all by other names.
  if (proof.hosts.size() >= hosts.size()) return;
  std::set<std::string> logged;
  for (const HostTransport& host : proof.hosts) logged.insert(host.name);
  for (const Host& host : hosts) {
    if (!logged.contains(host.name))
      proof.hosts.push_back({host.name, "", transport::unknown, "unknown"});
  }
}

void add_transport_notes(TransportProof& proof, const TransportExpectation& expectation,
                         const std::optional<std::string>& wanted) {
  if (proof.declared_tcp) {
    proof.notes.emplace_back(zones_of(expectation.hosts).size() > 1
                                 ? "TCP was declared for this placement across zones: what it "
                                   "costs is the price of the placement, not a fault"
                                 : "TCP was declared, so it is no fault");
  } else if (expectation.declares_tcp && wanted) {
    proof.notes.push_back("TCP was declared, but NCCL used " + *wanted +
                          ": the setting did not reach it");
  }
  const auto strange =
      std::ranges::find_if(proof.hosts, transport::is_other, &HostTransport::transport);
  if (strange != proof.hosts.end()) {
    proof.notes.push_back("the network " + in_quotes(strange->transport) +
                          " is known here only by that name, which is none of TCP's");
  }
  for (const std::string state : {"off", "partial"}) {
    std::vector<std::string> names;
    for (const HostTransport& host : proof.hosts) {
      if (host.gpudirect == state && !transport::is_tcp(host.transport)) names.push_back(host.name);
    }
    if (names.empty()) continue;
    proof.notes.push_back(fmt::format(
        "GPUDirect is {} on {}, so traffic is copied through host memory: check nvidia-peermem or "
        "DMA-BUF, and NCCL_NET_GDR_LEVEL",
        state, list_briefly(names)));
  }
}

void note_shared_memory(TransportProof& proof, const NcclLog& log) {
  std::vector<std::string> names;
  for (const NcclProcess& process : log.processes) {
    if (process.uses_shared_memory && (names.empty() || names.back() != process.host)) {
      names.push_back(process.host);
    }
  }
  if (names.empty()) return;
  proof.notes.push_back("GPUs of " + list_briefly(names) +
                        " talk through shared memory (SHM), which is far slower than NVLink: check "
                        "NCCL_P2P_DISABLE, NCCL_P2P_LEVEL and `nvidia-smi topo -m`");
}

void conclude_transport(TransportProof& proof, const NcclLog& log,
                        const std::optional<std::string>& wanted) {
  std::set<std::string> faulty;
  for (const TransportFault& fault : proof.faults)
    faulty.insert(fault.hosts.begin(), fault.hosts.end());
  std::vector<std::string> silent;
  for (HostTransport& host : proof.hosts) {
    const bool is_known = host.transport == wanted;
    host.state = faulty.contains(host.name) ? "fail" : is_known ? "pass" : "unknown";
    if (host.state == "unknown") silent.push_back(host.name);
  }
  const auto unproven = std::ranges::count_if(log.processes, [](const NcclProcess& process) {
    return process.transport == transport::unknown && (process.rank || !process.network.empty());
  });
  if (!proof.faults.empty()) {
    proof.state = "fail";
    proof.finding = proof.faults.front().cause;
  } else if (log.processes.empty()) {
    proof.finding = "NCCL wrote no line";
  } else if (!silent.empty()) {
    proof.finding = "the log does not say which network is used on " + list_briefly(silent);
  } else if (unproven > 0) {
    proof.finding = fmt::format("the log does not say which network {} of its {} processes use",
                                unproven, log.processes.size());
  } else if (log.ranks > log.ranks_seen && std::cmp_greater(*log.ranks, log.processes.size())) {
    proof.finding = fmt::format("the log shows {}, but for only {} of {} ranks",
                                wanted.value_or(""), log.processes.size(), *log.ranks);
  } else {
    proof.state = "pass";
    proof.finding =
        fmt::format("{} on {}", wanted.value_or(""), counted(proof.hosts.size(), "host"));
  }
}

}  // namespace

const std::vector<std::string>& expectable_transports() {
  static const std::vector<std::string> names = {transport::efa, transport::infiniband,
                                                 transport::tcpx, transport::socket,
                                                 transport::ofi_tcp};
  return names;
}

bool declares_tcp(const Environment& env) {
  const auto value = [&](const char* name) {
    return env.contains(name) ? to_lower(env.at(name)) : "";
  };
  return value("NCCL_NET").ends_with("socket") || value("FI_PROVIDER").starts_with("tcp") ||
         value("FI_PROVIDER") == "sockets";
}

std::vector<HostTransport> transports_by_host(const NcclLog& log) {
  std::vector<HostTransport> hosts;
  std::uint64_t direct = 0;
  std::uint64_t channels = 0;
  for (const NcclProcess& process : log.processes) {
    if (hosts.empty() || hosts.back().name != process.host) {
      hosts.push_back({.name = process.host, .transport = transport::unknown});
      direct = channels = 0;
    }
    HostTransport& host = hosts.back();
    if (transport::overrules(process.transport, host.transport)) host.transport = process.transport;
    direct += process.gpudirect_channels;
    channels += process.net_channels;
    host.gpudirect = gpudirect_of(direct, channels);
    host.processes.push_back({process.pid, process.rank, process.transport,
                              gpudirect_of(process.gpudirect_channels, process.net_channels)});
  }
  return hosts;
}

TransportProof prove_transport(const NcclLog& log, const TransportExpectation& expectation) {
  TransportProof proof{
      .expected = expectation.declares_tcp ? transport::socket : expectation.transport,
      .hosts = transports_by_host(log)};
  const std::size_t logged_hosts = proof.hosts.size();
  add_silent_hosts(proof, expectation.hosts);
  note_shared_memory(proof, log);
  const std::vector<TransportFault> errors = completion_errors(log);
  if (proof.hosts.size() == logged_hosts && errors.empty() &&
      job_needs_no_network(log, expectation.hosts, logged_hosts)) {
    for (HostTransport& host : proof.hosts) host.state = "pass";
    proof.state = "pass";
    proof.finding = fmt::format("the job stays inside one {} and opens no network connection",
                                logged_hosts == 1 ? "host" : "NVLink domain");
    return proof;
  }
  const std::optional<std::string> wanted = wanted_transport(log, expectation);
  if (proof.hosts.size() == 1 && log.net_channels == 0 && !log.nodes &&
      (!wanted || expectation.transport) && transport::is_tcp(proof.hosts.front().transport) &&
      !commonest_fabric(log)) {
    proof.hosts.front().state = "unknown";
    proof.finding = proof.hosts.front().name +
                    " names TCP, but the log does not say whether the job leaves that host";
    return proof;
  }
  proof.faults = transport_faults(log, wanted);
  std::ranges::copy(missing_fabric_devices(log), std::back_inserter(proof.faults));
  std::ranges::copy(errors, std::back_inserter(proof.faults));
  proof.declared_tcp = wanted && transport::is_tcp(*wanted);
  add_transport_notes(proof, expectation, wanted);
  conclude_transport(proof, log, wanted);
  return proof;
}

}  // namespace shakedown::formats

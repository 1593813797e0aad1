#include "stages/fabric/ports.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/json.h"
#include "core/text.h"
#include "fleet/fleet.h"

namespace shakedown::fabric {
namespace {

// A sound link shows a stray error now and then.
constexpr std::uint64_t fewest_port_errors = 10;

// The value that more than half have.
template <typename Value>
std::optional<Value> majority_of(const std::vector<Value>& values) {
  std::map<Value, std::size_t> counts;
  for (const Value& value : values) {
    if (2 * ++counts[value] > values.size()) return value;
  }
  return std::nullopt;
}

// Those that could be rails. An address that several hosts have leads to none of the others.
Survey further_interfaces(const Survey& survey) {
  std::map<std::string, int> holders;
  for (const auto& [host, ports] : survey) {
    for (const Port& port : ports) ++holders[port.address];
  }
  Survey further = survey;
  for (auto& [host, ports] : further) {
    std::erase_if(ports, [&](const Port& port) {
      return port.is_main || !port.is_up || port.address.empty() || holders[port.address] > 1;
    });
  }
  return further;
}

// An interface counts as 1, and an RDMA port by its rate.
double worth_of(const Port& port) {
  return port.is_up ? port.rate.value_or(Bandwidth{1}).bits_per_s : 0;
}

double worth_of(const Ports& ports, const std::optional<std::string>& name = std::nullopt) {
  double sum = 0;
  for (const Port& port : ports) sum += port.name == name.value_or(port.name) ? worth_of(port) : 0;
  return sum;
}

std::string state_of(const Port& port) {
  return port.state + (port.rate ? ", " + format_bandwidth(*port.rate) : "");
}

stage::Finding port_finding(const std::string& check, const std::string& host,
                            const std::string& port) {
  return {.check = check,
          .part = stage::Part::adapter,
          .host = host,
          .device = port,
          .at_s = os::wall_clock_s()};
}

stage::Finding poor_port(const std::string& host, const Ports& ports, const std::string& name,
                         double usual, bool is_rdma) {
  stage::Finding finding = port_finding("port", host, name);
  finding.yardstick = stage::Yardstick::peers;
  finding.reproduce = shell_line({"ssh", host, is_rdma ? "ibstat" : "ip address"});
  const auto own = std::ranges::find(ports, name, &Port::name);
  if (own == ports.end() || !own->is_up || !own->rate) {
    finding.text = fmt::format("is {}, and works on most other hosts",
                               own == ports.end() ? "missing" : "down or has no address");
  } else {
    finding.text = fmt::format("has a link of {}, where most other hosts have {}",
                               format_bandwidth(*own->rate), format_bandwidth({usual}));
    finding.measured = own->rate->bits_per_s / 1e9;
    finding.against = usual / 1e9;
    finding.unit = "Gbit/s";
  }
  for (const Port& port : ports) finding.evidence.push_back(port.folder + ": " + state_of(port));
  return finding;
}

// Every host has ports without a cable, and names may differ. So only a host whose sum is short is
// held against the others, name by name.
std::vector<stage::Finding> poor_ports_in(const Survey& whole, bool is_rdma) {
  Survey survey = whole;
  const Survey further = further_interfaces(whole);
  std::vector<double> sums;
  std::set<std::string> names;
  for (auto& [host, ports] : survey) {
    std::erase_if(ports, [&](const Port& port) { return port.is_rdma != is_rdma || port.is_main; });
    for (Port& port : ports) {
      if (!is_rdma) port.is_up = worth_of(further.at(host), port.name) > 0;
      if (port.is_up) names.insert(port.name);
    }
    sums.push_back(worth_of(ports));
  }
  const double usual_sum = majority_of(sums).value_or(0);
  std::vector<stage::Finding> findings;
  std::set<std::string> named;
  for (const std::string& name : names) {
    std::vector<double> worths;
    for (const auto& [host, ports] : survey) worths.push_back(worth_of(ports, name));
    const double usual = majority_of(worths).value_or(0);
    for (const auto& [host, ports] : survey) {
      if (worth_of(ports) >= usual_sum || worth_of(ports, name) >= usual) continue;
      findings.push_back(poor_port(host, ports, name, usual, is_rdma));
      named.insert(host);
    }
  }
  for (const auto& [host, ports] : survey) {
    if (!is_rdma || worth_of(ports) >= usual_sum || named.contains(host)) continue;
    stage::Finding& finding = findings.emplace_back(poor_port(host, ports, "", 0, is_rdma));
    finding.part = stage::Part::host;
    finding.text = fmt::format("has active RDMA ports of {} in all, where most other hosts have {}",
                               format_bandwidth({worth_of(ports)}), format_bandwidth({usual_sum}));
  }
  return findings;
}

// How far some counters of one port rose.
struct Rise {
  std::uint64_t count = 0;
  int surveys = 0;
  std::vector<std::string> lines;
  std::set<std::string> files;

  void add(const Port& port, const Counters& now) {
    const std::uint64_t before = count;
    for (const auto& [file, value] : now) {
      // One that fell was reset.
      if (!port.earlier.contains(file) || value <= port.earlier.at(file)) continue;
      count += value - port.earlier.at(file);
      files.insert(port.folder + "/" + file);
      lines.push_back(
          fmt::format("{}/{} rose from {} to {}", port.folder, file, port.earlier.at(file), value));
    }
    if (count > before) ++surveys;
  }

  stage::Finding as(stage::Finding finding, std::string text, bool confirmed) const {
    finding.text = std::move(text);
    finding.measured = static_cast<double>(count);
    finding.against = 0;
    finding.confirmed = confirmed;
    finding.evidence = lines;
    finding.reproduce = shell_line({"ssh", finding.host, "grep", "-H", "."}) + " " +
                        shell_line({files.begin(), files.end()});
    return finding;
  }
};

}  // namespace

std::vector<Rail> tcp_rails_in(const Hosts& hosts, const Survey& survey) {
  std::vector<Rail> rails(1);
  for (const Host& host : hosts) rails[0].ends[host.name];
  for (const auto& [host, ports] : survey) {
    const auto main = std::ranges::find_if(ports, &Port::is_main);
    if (main != ports.end()) rails[0].name = rails[0].ends[host].adapter = main->name;
  }
  const Survey further = further_interfaces(survey);
  std::map<std::string, int> holders;
  for (const auto& [host, ports] : further) {
    for (const Port& port : ports) ++holders[port.name];
  }
  std::map<std::string, Rail> by_name;
  for (const auto& [host, ports] : further) {
    for (const Port& port : ports) {
      const std::string name = holders[port.name] > 1 ? port.name : port.subnet;
      by_name[name].name = name;
      by_name[name].ends[host] = {port.name, port.address};
    }
  }
  for (auto& [name, rail] : by_name) {
    if (rail.ends.size() > 1) rails.push_back(std::move(rail));
  }
  return rails;
}

int active_rdma_ports(const Survey& survey) {
  std::vector<int> counts;
  for (const auto& [host, ports] : survey) {
    counts.push_back(static_cast<int>(
        std::ranges::count_if(ports, [](const Port& port) { return port.is_rdma && port.is_up; })));
  }
  std::ranges::sort(counts);
  return counts.empty() ? 0 : counts[counts.size() / 2];
}

void judge_port_states(const std::vector<Survey>& surveys, stage::Examination& found) {
  std::map<std::pair<std::string, std::string>, std::vector<stage::Finding>> sightings;
  for (const Survey& survey : surveys) {
    for (const bool is_rdma : {false, true}) {
      for (stage::Finding& finding : poor_ports_in(survey, is_rdma)) {
        sightings[{finding.host, finding.device}].push_back(std::move(finding));
      }
    }
  }
  for (auto& [port, findings] : sightings) {
    findings.back().confirmed = findings.size() > 1;
    found.findings.push_back(std::move(findings.back()));
  }
  for (const auto& [host, ports] : surveys.front()) {
    for (const Port& port : ports) {
      if (!port.is_rdma || !port.is_up) continue;
      found.figures.push_back({"port", host, port.name, worth_of(port) / 1e9, "Gbit/s"});
      found.devices.push_back({.host = host, .device = port.name, .uuid = port.guid});
    }
  }
}

void judge_port_counters(const std::vector<Survey>& surveys, const std::vector<Rail>& rails,
                         stage::Examination& found) {
  std::set<std::pair<std::string, std::string>> on_a_rail;
  std::set<std::string> rail_names;
  for (const Rail& rail : rails) {
    rail_names.insert(rail.name);
    for (const auto& [host, end] : rail.ends) on_a_rail.emplace(host, end.adapter);
  }
  // By host and port: its flaps, and its errors.
  std::map<std::pair<std::string, std::string>, std::pair<Rise, Rise>> rises;
  for (const Survey& survey : surveys) {
    for (const auto& [host, ports] : survey) {
      for (const Port& port : ports) {
        const bool matters = port.is_rdma || port.is_main || rail_names.contains(port.name) ||
                             on_a_rail.contains({host, port.name});
        if (!matters || port.downs.empty()) continue;
        rises[{host, port.name}].first.add(port, port.downs);
        rises[{host, port.name}].second.add(port, port.errors);
      }
    }
  }
  for (const auto& [place, rise] : rises) {
    const auto& [host, name] = place;
    const auto& [flaps, errors] = rise;
    found.figures.push_back({"flaps", host, name});
    if (flaps.count > 0) {
      // That it was seen down adds nothing.
      std::erase_if(found.findings, [&place = place](const stage::Finding& other) {
        return !other.confirmed && std::pair(other.host, other.device) == place;
      });
      const std::string text = "flaps: its link went down " + counted(flaps.count, "time");
      found.findings.push_back(flaps.as(port_finding("flaps", host, name), text, true));
    }
    const std::string text = "counted " + counted(errors.count, "new link error") + " under load";
    if (errors.count >= fewest_port_errors) {
      found.findings.push_back(
          errors.as(port_finding("port-errors", host, name), text, errors.surveys > 1));
    } else if (errors.count > 0) {
      found.warnings.push_back(fmt::format("{} of {} {}.", name, host, text));
    }
  }
}

Survey survey_hosts(fleet::Fleet& fleet, const Hosts& hosts) {
  std::vector<fleet::RequestId> requests;
  for (const Host& host : hosts) {
    const auto is_neighbour = [&](const Host& other) {
      return other != host && other.zone == host.zone;
    };
    const auto neighbour = std::ranges::find_if(hosts, is_neighbour);
    const Host& peer = neighbour != hosts.end() ? *neighbour
                       : host == hosts.front()  ? hosts.back()
                                                : hosts.front();
    requests.push_back(
        fleet.ask(host.name, "survey_ports", {{"peer", fleet.addressed(peer).reach_at()}}));
  }
  Survey survey;
  const os::Deadline deadline{Seconds{30}};
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    try {
      auto ports = fleet.await(requests[i], deadline).get<Ports>();
      survey[hosts[i].name] = std::move(ports);
    } catch (const Error&) {
      // report_silent_hosts() tells of it.
    }
  }
  return survey;
}

// What was measured on a lost host says nothing of its adapters.
void report_silent_hosts(fleet::Fleet& fleet, const Hosts& hosts, const Survey& last,
                         stage::Examination& found) {
  for (const Host& host : hosts) {
    if (last.contains(host.name)) continue;
    std::erase_if(found.findings, [&](const stage::Finding& finding) {
      return finding.host == host.name && finding.yardstick != stage::Yardstick::health;
    });
    const std::optional<Error> loss = fleet.loss(host.name);
    const std::string why = loss ? loss->what() : "it did not list its ports";
    found.unchecked.push_back({"fabric", {host.name}, why, true});
  }
}

}  // namespace shakedown::fabric

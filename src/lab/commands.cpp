#include "lab/commands.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/json.h"
#include "core/text.h"
#include "document/table.h"
#include "lab/exec.h"
#include "lab/host.h"
#include "lab/lab.h"
#include "lab/traffic.h"

namespace shakedown::lab {
namespace {

Seconds parse_lab_delay(std::string_view text) {
  const Seconds delay = parse_duration(text);
  if (delay <= Seconds{10}) return delay;
  throw bad_input({}, in_quotes(text) + " is too long for a link", "give at most 10s, as in 2ms");
}

Bandwidth parse_lab_rate(std::string_view text) {
  const Bandwidth rate = parse_bandwidth(text);
  if (rate.bits_per_s >= 1e4 && rate.bits_per_s <= 1e13) return rate;
  throw bad_input({}, in_quotes(text) + " is not a rate that the lab can emulate",
                  "give one from 10kbit to 10000Gbit, as in 200Mbit");
}

void add_slow_host(LabSpec& spec, const std::string& text) {
  const std::vector<std::string_view> parts = split(text, ':');
  if (parts.size() != 2) {
    throw bad_input({}, in_quotes(text) + " is not HOST:RATE", "write it as in b1:100Mbit");
  }
  const std::string name{trim(parts[0])};
  std::vector<std::string> names;
  for (const LabHost& host : hosts_of(spec)) names.push_back(host.name());
  if (std::ranges::find(names, name) == names.end()) {
    throw bad_input({}, "this lab has no host " + in_quotes(name),
                    "use one of " + list_briefly(names, 12));
  }
  if (!spec.slow_hosts.emplace(name, parse_lab_rate(trim(parts[1]))).second) {
    throw bad_input({}, name + " is given twice", "give each host one rate");
  }
}

LabSpec lab_spec_from(const Arguments& arguments) {
  LabSpec spec{
      .zones = static_cast<int>(arguments.integer("--zones", 1, most_zones)),
      .hosts_per_zone = static_cast<int>(arguments.integer("--hosts-per-zone", 1, most_hosts)),
      .delay = arguments.parsed("--delay", parse_lab_delay),
      .jitter = arguments.parsed("--jitter", parse_lab_delay),
      .rate = arguments.parsed("--rate", parse_lab_rate),
      .loss = arguments.parsed("--loss", parse_share)};
  if (const int hosts = spec.zones * spec.hosts_per_zone; hosts > most_hosts) {
    throw bad_input({"--hosts-per-zone"},
                    fmt::format("that makes {} hosts; a lab holds {}", hosts, most_hosts),
                    "use fewer zones, or fewer hosts in each");
  }
  if (arguments.has("--host-rate"))
    spec.host_rate = arguments.parsed("--host-rate", parse_lab_rate);
  for (const std::string& text : arguments.list("--slow-host")) {
    located({"--slow-host"}, [&] { add_slow_host(spec, text); });
  }
  return spec;
}

Option lab_host_option() {
  return {.name = "HOST", .help = "A host of the lab, such as b1", .required = true};
}

Command lab_fault_command(Fault fault, const std::string& verb, const std::string& summary,
                          const std::string& state) {
  const auto answer = [fault, state](const Arguments& arguments) {
    const std::string host = arguments.text("HOST");
    inflict(fault, host);
    return Reply{.json = {{"host", host}, {"state", state}}};
  };
  return {.name = "lab " + verb,
          .summary = "Inside a lab: " + summary,
          .example = "lab -- shakedown lab " + verb + " b1",
          .options = {lab_host_option()},
          .answer = answer};
}

Reply answer_lab_traffic(const Arguments& /*arguments*/) {
  const TrafficCounters counters = read_traffic_counters();
  Json links = Json::array();
  Table table{.header = {"from", "to", "TCP payload", "frames", "dropped"}};
  for (int from = 0; from < counters.zones; ++from) {
    for (int to = 0; to < counters.zones; ++to) {
      if (from == to) continue;
      const LinkCounters& link =
          counters.links.at(static_cast<std::size_t>(from)).at(static_cast<std::size_t>(to));
      links.push_back({{"from", zone_name(from)},
                       {"to", zone_name(to)},
                       {"tcp_payload_bytes", link.tcp_payload_bytes},
                       {"frames", link.frames},
                       {"dropped_frames", link.dropped_frames}});
      table.rows.push_back({zone_name(from), zone_name(to), format_size({link.tcp_payload_bytes}),
                            std::to_string(link.frames), std::to_string(link.dropped_frames)});
    }
  }
  Reply reply{.json = {{"links", links}, {"overrun_frames", counters.overrun_frames}},
              .text = to_terminal(table)};
  if (counters.overrun_frames > 0) {
    reply.warnings.push_back(
        "the relay fell behind and lost " + counted(counters.overrun_frames, "frame") +
        "; lower --rate, or raise the sysctls net.core.rmem_max and net.core.wmem_max");
  }
  return reply;
}

}  // namespace

Command lab_command() {
  return {
      .name = "lab",
      .summary = "Run a command beside emulated zones on this machine",
      .example = "lab --delay 2ms -- shakedown lab exec a1 -- ping -c 3 b1",
      .options = {{"--zones", "N", "Zones, named a, b, ...", "2"},
                  {"--hosts-per-zone", "N", "Hosts in each zone, named a1, a2, ...", "4"},
                  {"--delay", "TIME", "Delay between zones, one way", "1ms"},
                  {"--jitter", "TIME", "A further delay, uniform from 0 to this", "0us"},
                  {"--rate", "RATE", "Rate between two zones, each way, shared by all", "1Gbit"},
                  {"--loss", "SHARE", "Share of the frames between zones that is lost", "0%"},
                  {"--host-rate", "RATE", "Cap every host's own link"},
                  {.name = "--slow-host",
                   .value = "HOST:RATE",
                   .help = "Cap one host's link; may be repeated",
                   .many = true}},
      .pass_through =
          [](const Arguments& arguments) {
            return run(lab_spec_from(arguments), arguments.command);
          },
      .takes_command = true};
}

Command lab_exec_command() {
  return {.name = "lab exec",
          .summary = "Inside a lab: run a command on one host",
          .example = "lab -- shakedown lab exec b1 -- hostname",
          .options = {lab_host_option()},
          .pass_through =
              [](const Arguments& arguments) {
                return exec_on_host(arguments.text("HOST"), arguments.command);
              },
          .takes_command = true};
}

Command lab_kill_command() {
  return lab_fault_command(Fault::kill, "kill", "end a host and all its processes", "dead");
}

Command lab_freeze_command() {
  return lab_fault_command(Fault::freeze, "freeze", "stop all of a host's processes", "frozen");
}

Command lab_cut_command() {
  return lab_fault_command(Fault::cut, "cut", "take a host's network away", "cut");
}

Command lab_traffic_command() {
  return {.name = "lab traffic",
          .summary = "Inside a lab: show what has crossed between the zones",
          .example = "lab -- shakedown lab traffic",
          .answer = answer_lab_traffic};
}

}  // namespace shakedown::lab

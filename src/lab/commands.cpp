#include "lab/commands.h"

#include <fmt/format.h>

#include "core/text.h"
#include "document/table.h"
#include "lab/parts.h"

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
  const std::size_t slash = name.find('/');
  require_among(name.substr(0, slash), names);
  bool has_link = slash == std::string::npos;
  for (int rail = 0; rail < spec.rails; ++rail) {
    has_link = has_link || name.substr(slash + 1) == interface_name(rail);
  }
  if (!has_link) {
    throw bad_input({}, "there is no link " + in_quotes(name),
                    "give the hosts more with --rails, and write it as in b1/eth1:100Mbit");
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
      .loss = arguments.parsed("--loss", parse_share),
      .rails = static_cast<int>(arguments.integer("--rails", 1, most_rails))};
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

SHAKEDOWN_ENUM(HostState, dead, frozen, cut, flapped)

struct StruckHost {
  std::string host;
  HostState state = HostState::dead;
};
SHAKEDOWN_FIELDS(StruckHost, host, state)

template <Fault fault, HostState state>
Command lab_fault_command(const std::string& verb, const std::string& summary) {
  return {.name = "lab " + verb,
          .summary = "Inside a lab: " + summary,
          .example = "lab -- shakedown lab " + verb + " b1",
          .options = {lab_host_option()},
          .answer = +[](const Arguments& arguments) {
            inflict(fault, arguments.text("HOST"));
            return Answer<StruckHost>{{arguments.text("HOST"), state}};
          }};
}

struct LinkTraffic {
  std::string from;
  std::string to;
  Flat<LinkCounters> counters;
};
SHAKEDOWN_FIELDS(LinkTraffic, from, to, counters)

struct LabTraffic {
  std::vector<LinkTraffic> links;
  std::uint64_t overrun_frames = 0;
};
SHAKEDOWN_FIELDS(LabTraffic, links, overrun_frames)

Answer<LabTraffic> answer_lab_traffic(const Arguments& /*arguments*/) {
  const TrafficCounters counters = read_traffic_counters();
  Answer<LabTraffic> answer{{.overrun_frames = counters.overrun_frames}};
  Table table{.header = {"from", "to", "TCP payload", "frames", "dropped"}};
  for (int from = 0; from < counters.zones; ++from) {
    for (int to = 0; to < counters.zones; ++to) {
      if (from == to) continue;
      const LinkCounters& link =
          counters.links.at(static_cast<std::size_t>(from)).at(static_cast<std::size_t>(to));
      answer.record.links.push_back({zone_name(from), zone_name(to), link});
      table.rows.push_back({zone_name(from), zone_name(to), format_size({link.tcp_payload_bytes}),
                            std::to_string(link.frames), std::to_string(link.dropped_frames)});
    }
  }
  answer.shown = {table};
  if (counters.overrun_frames > 0) {
    answer.warnings.push_back(
        "the relay fell behind and lost " + counted(counters.overrun_frames, "frame") +
        "; lower --rate, or raise the sysctls net.core.rmem_max and net.core.wmem_max");
  }
  return answer;
}

}  // namespace

Option lab_host_option() {
  return {.name = "HOST", .help = "A host of the lab, such as b1", .required = true};
}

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
                  {"--rails", "N", "Interfaces on each host, named eth0, eth1, ...", "1"},
                  {"--host-rate", "RATE", "Cap each of every host's own links"},
                  {.name = "--slow-host",
                   .value = "HOST:RATE",
                   .help = "Cap one host's links, or as b1/eth1 one of them; may be repeated",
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
  return lab_fault_command<Fault::kill, HostState::dead>("kill",
                                                         "end a host and all its processes");
}

Command lab_freeze_command() {
  return lab_fault_command<Fault::freeze, HostState::frozen>("freeze",
                                                             "stop all of a host's processes");
}

Command lab_cut_command() {
  return lab_fault_command<Fault::cut, HostState::cut>("cut", "take a host's network away");
}

Command lab_flap_command() {
  return {.name = "lab flap",
          .summary = "Inside a lab: make one of a host's links go down and up",
          .example = "lab -- shakedown lab flap b1",
          .options = {lab_host_option(),
                      {"--interface", "NAME", "The link", "eth0"},
                      {"--times", "N", "How often it goes down, once a second", "3"}},
          .answer = +[](const Arguments& arguments) {
            flap(arguments.text("HOST"), arguments.text("--interface"),
                 static_cast<int>(arguments.integer("--times", 1, 1'000'000)));
            return Answer<StruckHost>{{arguments.text("HOST"), HostState::flapped}};
          }};
}

Command lab_traffic_command() {
  return {.name = "lab traffic",
          .summary = "Inside a lab: show what has crossed between the zones",
          .example = "lab -- shakedown lab traffic",
          .answer = answer_lab_traffic};
}

}  // namespace shakedown::lab

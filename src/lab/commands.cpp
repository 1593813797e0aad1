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
Answer<StruckHost> answer_lab_fault(const Arguments& arguments) {
  inflict(fault, arguments.text("HOST"));
  return {{arguments.text("HOST"), state}};
}

Answer<StruckHost> answer_lab_flap(const Arguments& arguments) {
  flap(arguments.text("HOST"), arguments.text("--interface"),
       static_cast<int>(arguments.integer("--times", 1, 1'000'000)));
  return {{arguments.text("HOST"), HostState::flapped}};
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

// Its first argument is a host.
Command command_for_lab_host(const std::string& verb, const std::string& summary,
                             const std::string& example, Command command) {
  command.name = "lab " + verb;
  command.summary = "Inside a lab: " + summary;
  command.example = "lab -- shakedown lab " + verb + " " + example;
  command.options.insert(
      command.options.begin(),
      {.name = "HOST", .help = "A host of the lab, such as b1", .required = true});
  return command;
}

}  // namespace

std::vector<Command> lab_commands() {
  const auto exec = [](const Arguments& a) { return exec_on_host(a.text("HOST"), a.command); };
  const auto slow = [](const Arguments& a) { return slow_cpu(a.text("HOST"), a.text("SHARE")); };
  const auto flip = [](const Arguments& a) { return flip_bit(a.text("HOST")); };
  const Option share{.name = "SHARE",
                     .help = "The share of its speed that it loses; 0% ends that",
                     .required = true};
  const std::vector<Option> flap_options = {
      {"--interface", "NAME", "The link", "eth0"},
      {"--times", "N", "How often it goes down, once a second", "3"}};
  return {lab_command(),
          command_for_lab_host("exec", "run a command on one host", "b1 -- hostname",
                               {.pass_through = exec, .takes_command = true}),
          command_for_lab_host("kill", "end a host and all its processes", "b1",
                               {.answer = answer_lab_fault<Fault::kill, HostState::dead>}),
          command_for_lab_host("freeze", "stop all of a host's processes", "b1",
                               {.answer = answer_lab_fault<Fault::freeze, HostState::frozen>}),
          command_for_lab_host("cut", "take a host's network away", "b1",
                               {.answer = answer_lab_fault<Fault::cut, HostState::cut>}),
          command_for_lab_host("flap", "make one of a host's links go down and up", "b1",
                               {.options = flap_options, .answer = answer_lab_flap}),
          command_for_lab_host("slow-cpu", "make everything on a host compute more slowly",
                               "b1 15%", {.options = {share}, .pass_through = slow}),
          command_for_lab_host("flip-bit",
                               "make one bit wrong in the numbers that a host computes with", "b1",
                               {.pass_through = flip}),
          {.name = "lab traffic",
           .summary = "Inside a lab: show what has crossed between the zones",
           .example = "lab -- shakedown lab traffic",
           .answer = answer_lab_traffic}};
}

}  // namespace shakedown::lab

#include "core/json.h"
#include "core/text.h"
#include "fleet/cluster_options.h"
#include "stages/net/choices.h"
#include "stages/net/commands.h"
#include "stages/net/measure.h"
#include "stages/net/notes.h"
#include "stages/net/tables.h"

namespace shakedown::net {
namespace {

void read_net_times(const Arguments& arguments, NetOptions& options) {
  options.duration = arguments.parsed("--duration", parse_net_duration);
  if (arguments.has("--duration")) options.sustain = Seconds{0};
  if (arguments.has("--sustain")) {
    options.sustain = arguments.parsed("--sustain", parse_net_sustain);
  }
  options.budget = arguments.parsed("--budget", parse_net_budget);
  if (arguments.has("--rounds")) {
    options.most_rounds = static_cast<int>(arguments.integer("--rounds", 1, most_hosts_in_a_list));
  }
}

NetOptions net_options_from(const Arguments& arguments) {
  NetOptions options;
  located({"--stages"}, [&] { choose_net_stages(options, arguments.list("--stages")); });
  read_net_times(arguments, options);
  options.streams = static_cast<int>(arguments.integer("--streams", 1, 128));
  if (arguments.has("--sizes")) {
    options.large = true;
    options.large_sizes.clear();
    for (const std::string& size : arguments.list("--sizes")) {
      options.large_sizes.push_back(
          located({"--sizes"}, [&] { return parse_net_message_size(size); }));
    }
  }
  options.slow_hosts = !arguments.has("--no-slow-hosts");
  if (arguments.has("--expected-rate")) {
    options.expected_rate = arguments.parsed("--expected-rate", parse_expected_rate);
  }
  if (arguments.has("--interface")) {
    options.route.interface = arguments.parsed("--interface", parse_interface_name);
  }
  if (arguments.has("--ip")) {
    options.route.ip_version = arguments.choice("--ip", {"4", "6"}) == "4" ? 4 : 6;
  }
  options.over_mpi = arguments.choice("--transport", {"tcp", "mpi"}) == "mpi";
  located({"--transport"}, [&] { check_net_transport(options); });
  return options;
}

std::string net_text(const NetResult& result) {
  std::string text;
  for (const TitledTable& each : net_tables(result)) {
    text += each.title + "\n" + to_terminal(each.table) + "\n";
  }
  return text + join(net_notes(result), "\n") + "\n";
}

Reply answer_net(const Arguments& arguments) {
  const NetOptions options = net_options_from(arguments);
  const Hosts hosts = fleet::hosts_from(arguments);
  if (hosts.size() < 2) {
    throw bad_input({arguments.find("--hosts").value_or("--hosts")},
                    "there is only one host, and a link has two ends", "list at least two hosts");
  }
  fleet::Fleet fleet = fleet::start_fleet(arguments, hosts);
  const NetResult result = measure_net(fleet, hosts, options);
  return {.json = result, .text = net_text(result), .warnings = result.warnings};
}

}  // namespace

Command net_command() {
  return {.name = "net",
          .summary = "Measure round trips and throughput between all hosts",
          .example = "net --hosts hosts.txt --stages rtt,throughput --duration 5s",
          .options = fleet::with_cluster_options({
              {.name = "--stages",
               .value = "LIST",
               .help = "What to measure; loaded is round trips while every host sends",
               .fallback = join(net_stage_names(), ","),
               .many = true},
              {"--duration", "TIME", "Of each measurement; giving it turns the long run off", "1s"},
              {"--sustain", "TIME",
               "Of the long run that outlasts burst credits (default: 10min; 0 in a lab)"},
              {"--budget", "TIME", "Measure a sample of the rounds if all would take longer",
               format_number(default_net_budget / std::chrono::minutes{1}) + "min"},
              {"--rounds", "N", "Measure at most this many rounds"},
              {"--streams", "N", "Connections that load a link together",
               std::to_string(NetOptions{}.streams)},
              {.name = "--sizes",
               .value = "LIST",
               .help = "Of the large messages (default: 64KiB,1MiB)",
               .many = true},
              {"--transport", "NAME", "tcp, or mpi, which can reach EFA and InfiniBand", "tcp"},
              {"--interface", "NAME", "Use this interface on every host"},
              {"--ip", "4|6", "Use this version of IP"},
              {"--expected-rate", "RATE", "Of a healthy host's link, as in 25Gbit"},
              {"--no-slow-hosts", "", "Skip the search for slow hosts"},
          }),
          .answer = answer_net};
}

}  // namespace shakedown::net

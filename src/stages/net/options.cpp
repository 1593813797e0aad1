#include "stages/net/options.h"

#include <algorithm>
#include <array>
#include <functional>

#include "core/error.h"
#include "core/text.h"

namespace shakedown::net {
namespace {

struct NetSwitch {
  const char* name;
  bool NetOptions::*is_on;
};
constexpr std::array<NetSwitch, 6> net_switches = {{{"rtt", &NetOptions::rtt},
                                                    {"throughput", &NetOptions::throughput},
                                                    {"loaded", &NetOptions::loaded},
                                                    {"large", &NetOptions::large},
                                                    {"duplex", &NetOptions::duplex},
                                                    {"loss", &NetOptions::loss}}};

constexpr Seconds shortest_net_duration{0.01};
constexpr std::chrono::days longest_net_duration{1};
constexpr std::size_t longest_interface_name = 15;

Error net_value_out_of_range(std::string_view text, const std::string& range) {
  return bad_input({}, in_quotes(text) + " is out of range", "give " + range);
}

std::vector<std::string> net_stage_names() {
  std::vector<std::string> names;
  names.reserve(net_switches.size());
  for (const NetSwitch& each : net_switches) names.emplace_back(each.name);
  return names;
}

std::vector<OptionValue> items_of_net_list(const OptionValue& list) {
  if (!list.items().empty()) return list.items();
  throw list.wrong("is empty", list.is_flag() ? "name at least one"
                                              : "to skip the stage, write enabled = false");
}

Seconds net_time_of(const OptionValue& value) {
  const Seconds time = value.duration();
  if (time >= shortest_net_duration && time <= longest_net_duration) return time;
  throw value.wrong("is out of range", "give a time from 10ms to 24h");
}

Seconds parse_net_budget(std::string_view text) {
  const Seconds time = parse_duration(text);
  if (time >= 2 * shortest_net_duration && time <= std::chrono::days{365}) return time;
  throw net_value_out_of_range(text, "a time from 20ms to 365d, such as 10min");
}

Bytes parse_net_message_size(std::string_view text) {
  const Bytes size = parse_size(text);
  if (size.count >= 16 && size.count <= std::uint64_t{256} << 20) return size;
  throw net_value_out_of_range(text, "a size from 16B to 256MiB");
}

Bandwidth parse_expected_rate(std::string_view text) {
  const Bandwidth rate = parse_bandwidth(text);
  if (rate.bits_per_s > 0) return rate;
  throw net_value_out_of_range(text, "a rate above 0, such as 25Gbit");
}

std::string parse_interface_name(std::string_view text) {
  if (!text.empty() && text.size() <= longest_interface_name &&
      text.find_first_of(" \t\n/,") == std::string_view::npos) {
    return std::string(text);
  }
  throw bad_input({}, in_quotes(text) + " is not the name of one interface",
                  "give a name that `ip link` shows, such as eth1");
}

void choose_net_transport(NetOptions& options, const OptionValue& value) {
  options.over_mpi = value.choice({"tcp", "mpi"}) == "mpi";
  if (!options.over_mpi) return;
  if (options.route.ip_version) {
    throw bad_input({}, "MPI chooses its own addresses, so it takes no IP version",
                    "leave the IP version out, or measure over TCP");
  }
  if (!(options.rtt || options.throughput || options.loaded || options.large || options.duplex)) {
    throw bad_input({}, "MPI counts no retransmissions, so it cannot measure loss",
                    "measure loss over TCP");
  }
}

void choose_net_stages(NetOptions& options, const OptionValue& list) {
  for (const NetSwitch& each : net_switches) options.*each.is_on = false;
  for (const OptionValue& item : items_of_net_list(list)) {
    const std::string name =
        item.is_flag() ? to_lower(item.text()) : item.choice(net_stage_names());
    const auto* known = std::ranges::find(net_switches, name, &NetSwitch::name);
    if (known == net_switches.end())
      throw item.wrong("is no stage", suggest(name, net_stage_names()));
    options.*known->is_on = true;
  }
}

void choose_large_sizes(NetOptions& options, const OptionValue& list) {
  options.large = true;
  options.large_sizes.clear();
  for (const OptionValue& item : items_of_net_list(list)) {
    options.large_sizes.push_back(item.parsed(parse_net_message_size));
  }
}

void choose_net_duration(NetOptions& options, const OptionValue& value) {
  options.duration = net_time_of(value);
  options.sustain = Seconds{0};
}

void choose_net_sustain(NetOptions& options, const OptionValue& value) {
  options.sustain = value.duration() == Seconds{0} ? Seconds{0} : net_time_of(value);
}

void choose_ip_version(NetOptions& options, const OptionValue& value) {
  const std::int64_t version = value.integer(4, 6);
  if (version == 5) throw value.wrong("is no IP version", "write 4 or 6");
  options.route.ip_version = static_cast<int>(version);
}

}  // namespace

SettingList settings_of(NetOptions& options) {
  const auto by = [&options](auto choose) { return std::bind_front(choose, std::ref(options)); };
  return {
      {"stages",
       {"LIST", by(choose_net_stages), join(net_stage_names(), ","), true},
       "What to measure; loaded is round trips while every host sends"},
      {"duration",
       {"TIME", by(choose_net_duration), "1s"},
       "Of each measurement; giving it turns the long run off"},
      {"sustain",
       {"TIME", by(choose_net_sustain)},
       "Of the long run that outlasts burst credits (default: 10min; 0 in a lab)"},
      {"budget",
       as_parsed("TIME", options.budget, parse_net_budget,
                 format_number(default_net_budget / std::chrono::minutes{1}) + "min"),
       "Measure a sample of the rounds if all would take longer"},
      {"rounds", as_count(options.most_rounds), "Measure at most this many rounds"},
      {"streams", as_count(options.streams, 1, 128), "Connections that load a link together"},
      {"sizes",
       {"LIST", by(choose_large_sizes), "", true},
       "Of the large messages (default: 64KiB,1MiB)"},
      {"interface", as_parsed("NAME", options.route.interface, parse_interface_name),
       "Use this interface on every host"},
      {"ip", {"4|6", by(choose_ip_version)}, "Use this version of IP"},
      {"transport",
       {"NAME", by(choose_net_transport), "tcp"},
       "tcp, or mpi, which can reach EFA and InfiniBand"},
      {"expected_rate", as_parsed("RATE", options.expected_rate, parse_expected_rate),
       "Of a healthy host's link, as in 25Gbit"},
      {"slow_hosts", as_switch(options.slow_hosts), "Search for slow hosts"},
  };
}

}  // namespace shakedown::net

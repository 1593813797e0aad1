#include "stages/net/choices.h"

#include <algorithm>
#include <array>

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

}  // namespace

std::vector<std::string> net_stage_names() {
  std::vector<std::string> names;
  names.reserve(net_switches.size());
  for (const NetSwitch& each : net_switches) names.emplace_back(each.name);
  return names;
}

void choose_net_stages(NetOptions& options, const std::vector<std::string>& names) {
  for (const NetSwitch& each : net_switches) options.*each.is_on = false;
  const std::string advice =
      "choose among " + join(net_stage_names(), ", ") + ", with commas between";
  if (names.empty()) throw bad_input({}, "no stage is named", advice);
  for (const std::string& name : names) {
    const auto* known = std::ranges::find(net_switches, to_lower(name), &NetSwitch::name);
    if (known == net_switches.end()) {
      throw bad_input({}, "there is no stage " + in_quotes(name), advice);
    }
    options.*known->is_on = true;
  }
}

Seconds parse_net_duration(std::string_view text) {
  const Seconds time = parse_duration(text);
  if (time >= shortest_net_duration && time <= longest_net_duration) return time;
  throw net_value_out_of_range(text, "a time from 10ms to 24h");
}

Seconds parse_net_sustain(std::string_view text) {
  return parse_duration(text) == Seconds{0} ? Seconds{0} : parse_net_duration(text);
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

void check_net_transport(const NetOptions& options) {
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

}  // namespace shakedown::net

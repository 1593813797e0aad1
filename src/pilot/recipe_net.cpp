#include "pilot/recipe_tables.h"
#include "stages/net/choices.h"

namespace shakedown::pilot {
namespace {

void read_net_times(const OptionValue& table, net::NetOptions& options) {
  if (const auto duration = table.find("duration")) {
    options.duration = duration->positive_duration();
    options.sustain = Seconds{0};
  }
  if (const auto time = table.find("sustain"))
    options.sustain = time->parsed(net::parse_net_sustain);
  if (const auto time = table.find("budget")) options.budget = time->parsed(net::parse_net_budget);
  if (const auto rounds = table.find("rounds")) options.most_rounds = rounds->count();
}

void read_net_path(const OptionValue& table, net::NetOptions& options) {
  if (const auto name = table.find("interface")) {
    options.route.interface = name->parsed(net::parse_interface_name);
  }
  if (const auto ip = table.find("ip")) {
    if (ip->json() != 4 && ip->json() != 6) throw ip->wrong("is no IP version", "write 4 or 6");
    options.route.ip_version = ip->json().get<int>();
  }
  if (const auto transport = table.find("transport")) {
    options.over_mpi = transport->choice({"tcp", "mpi"}) == "mpi";
    located(transport->where(), [&] { net::check_net_transport(options); });
  }
}

}  // namespace

std::optional<net::NetOptions> read_net_table(const std::optional<OptionValue>& table) {
  net::NetOptions options;
  if (!table) return options;
  table->allow_only({"enabled", "stages", "duration", "sustain", "budget", "rounds", "streams",
                     "sizes", "transport", "interface", "ip", "expected_rate", "slow_hosts"});
  if (const auto list = table->find("stages")) {
    std::vector<std::string> names;
    for (const OptionValue& item : items_of_stage_list(*list)) {
      names.push_back(item.choice(net::net_stage_names()));
    }
    net::choose_net_stages(options, names);
  }
  read_net_times(*table, options);
  if (const auto streams = table->find("streams")) {
    options.streams = static_cast<int>(streams->integer(1, 128));
  }
  if (const auto sizes = table->find("sizes")) {
    options.large = true;
    options.large_sizes.clear();
    for (const OptionValue& item : items_of_stage_list(*sizes)) {
      options.large_sizes.push_back(item.parsed(net::parse_net_message_size));
    }
  }
  if (const auto rate = table->find("expected_rate")) {
    options.expected_rate = rate->parsed(net::parse_expected_rate);
  }
  if (const auto search = table->find("slow_hosts")) options.slow_hosts = search->boolean();
  read_net_path(*table, options);
  return stage_is_enabled(*table) ? std::optional(options) : std::nullopt;
}

}  // namespace shakedown::pilot

#include "formats/capacity.h"
#include "options/setting.h"
#include "pilot/recipe_tables.h"
#include "pilot/tariff.h"

namespace shakedown::pilot {
namespace {

std::string read_peer_address(const OptionValue& value) {
  if (value.text().find_first_not_of("0123456789abcdef.:*") == std::string::npos)
    return value.text();
  throw value.wrong("is no IP address", "write it like 10.0.3.7, or 10.0.3.* for several");
}

traffic::PeerRule read_peer_rule(const OptionValue& item) {
  traffic::PeerRule rule;
  read_table({{"address", as_read("IP", rule.address, read_peer_address),
               "Of a peer outside the job; * stands for several"},
              {"port", as_count(rule.port, 1, 32767), "Or its port"},
              {"zone", as_text("NAME", rule.zone), "Its zone"},
              {"purpose", as_text("NAME", rule.purpose), "What the bill calls this traffic"}},
             item);
  if (!rule.address && !rule.port) throw item.wrong("names no peer", "give address or port");
  return rule;
}

}  // namespace

CostRecipe read_cost_table(const std::optional<OptionValue>& table) {
  CostRecipe cost{.tariff = assumed_tariff()};
  if (!table) return cost;
  read_table({read_apart("tariff", "aws, google, azure, or a tariff file", "aws"),
              read_apart("peers", "A list of tables that tell of peers outside the job")},
             *table);
  if (const auto tariff = table->find("tariff")) {
    cost.tariff =
        read_tariff(is_shipped_tariff(tariff->text()) ? tariff->text() : tariff->path().string());
  }
  if (const auto peers = table->find("peers")) {
    for (const OptionValue& item : peers->items()) cost.peers.push_back(read_peer_rule(item));
  }
  return cost;
}

Decision read_decision_table(const OptionValue& table) {
  const auto read_goodput = [](const OptionValue& value) {
    if (value.positive_number() > 1) throw value.wrong("is above 1", "write it like 0.9");
    return value.positive_number();
  };
  const auto read_move = [](const OptionValue& value) { return value.duration().count(); };
  const auto read_offers = [](const OptionValue& value) {
    return formats::read_capacity_file(value.path(), true).offers;
  };
  Decision decision;
  read_table(
      {{"hosts_per_zone", as_read("N,N", decision.hosts_per_zone, read_hosts_per_zone),
        "The hosts that you can have now"},
       {"tokens", as_read("N", decision.tokens, &OptionValue::positive_number),
        "The work of the real run"},
       {"host_hour_usd", as_read("X", decision.host_hour_usd, &OptionValue::positive_number),
        "The price of those hosts"},
       {"goodput", as_read("X", decision.goodput, read_goodput, "0.9"),
        "The share of time that makes progress"},
       {"move", as_read("TIME", decision.move_s, read_move, "1h"), "The time to set up in a block"},
       {"offers", as_read("FILE", decision.offers, read_offers),
        "A saved reply of describe-capacity-block-offerings"},
       {"instance_type", as_text("NAME", decision.instance_type),
        "Of the baseline's hosts, where neither preflight nor a topology shows it"}},
      table);
  return decision;
}

}  // namespace shakedown::pilot

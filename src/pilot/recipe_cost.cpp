#include "formats/capacity.h"
#include "pilot/recipe_tables.h"
#include "pilot/tariff.h"

namespace shakedown::pilot {
namespace {

traffic::PeerRule read_peer_rule(const OptionValue& item) {
  item.allow_only({"address", "port", "zone", "purpose"});
  traffic::PeerRule rule;
  if (const auto address = item.find("address")) {
    rule.address = address->text();
    if (address->text().find_first_not_of("0123456789abcdef.:*") != std::string::npos) {
      throw address->wrong("is no IP address", "write it like 10.0.3.7, or 10.0.3.* for several");
    }
  }
  if (const auto port = item.find("port")) rule.port = static_cast<int>(port->integer(1, 32767));
  if (const auto zone = item.find("zone")) rule.zone = zone->text();
  if (const auto purpose = item.find("purpose")) rule.purpose = purpose->text();
  if (!rule.address && !rule.port) throw item.wrong("names no peer", "give address or port");
  return rule;
}

}  // namespace

CostRecipe read_cost_table(const std::optional<OptionValue>& table) {
  CostRecipe cost{.tariff = assumed_tariff()};
  if (!table) return cost;
  table->allow_only({"tariff", "peers"});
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
  table.allow_only(
      {"hosts_per_zone", "tokens", "host_hour_usd", "goodput", "move", "offers", "instance_type"});
  Decision decision;
  if (const auto counts = table.find("hosts_per_zone")) {
    decision.hosts_per_zone = read_hosts_per_zone(*counts);
  }
  if (const auto tokens = table.find("tokens")) decision.tokens = tokens->positive_number();
  if (const auto price = table.find("host_hour_usd")) {
    decision.host_hour_usd = price->positive_number();
  }
  if (const auto goodput = table.find("goodput")) {
    decision.goodput = goodput->positive_number();
    if (decision.goodput > 1) throw goodput->wrong("is above 1", "write it like 0.9");
  }
  if (const auto move = table.find("move")) decision.move_s = move->duration().count();
  if (const auto offers = table.find("offers")) {
    decision.offers = formats::read_capacity_file(offers->path(), true).offers;
  }
  if (const auto type = table.find("instance_type")) decision.instance_type = type->text();
  return decision;
}

}  // namespace shakedown::pilot

#include "cloud/instances.h"

#include <fmt/format.h>

#include "core/calendar.h"
#include "core/hardware.h"
#include "core/json.h"

namespace shakedown::cloud {
namespace {

JsonValue describe_one(const AwsOptions& aws, const std::string& operation,
                       const std::string& argument, const char* list) {
  const JsonValue items = member(call_aws(aws, "ec2", operation, {argument}).value, list);
  if (items.is_array() && !items.empty()) return items[0];
  throw bad_input({}, fmt::format("AWS found nothing for {}", argument),
                  "check it, and the region");
}

Reservation active_reservation(const AwsOptions& aws, const std::string& id) {
  const std::vector<Reservation> found = fetch_reservations(aws, {id});
  if (found.empty() || !found[0].instance_type) {
    throw bad_input({}, "AWS knows no reservation " + id, "check it, and the region");
  }
  const Reservation& reservation = found[0];
  if (reservation.state == "active") return reservation;
  throw could_not_run(
      fmt::format("{} is {}, not active", id, reservation.state.value_or("in an unknown state")),
      reservation.state == "scheduled" && reservation.start_s
          ? "launch once it starts, at " + format_utc(*reservation.start_s)
          : "see `shakedown capacity status`");
}

// The network cards that take an EFA interface.
std::vector<int> efa_cards(const std::string& type, const JsonValue& network) {
  if (member(network, "EfaSupported") != true) return {};
  // Its cards share links, four to a GPU.
  if (type.starts_with("p6e-")) return {1, 5, 9, 13};
  std::vector<int> cards;
  for (int card = type.starts_with("p6-b300") ? 1 : 0;
       card < network.value("MaximumNetworkCards", 1); ++card) {
    cards.push_back(card);
  }
  return cards;
}

// A plain primary interface, EFA without an address on each card that has it, and plain interfaces
// on up to eight cards in all. TCP gets one card's share for each of those: a P5's 100 of 800
// Gbit/s.
Json network_interfaces(const std::string& type, const JsonValue& network, const LaunchWish& wish) {
  Json interfaces = Json::array();
  const auto add = [&](int card, int device, const char* kind) {
    interfaces.push_back({{"NetworkCardIndex", card},
                          {"DeviceIndex", device},
                          {"InterfaceType", kind},
                          {"SubnetId", wish.subnet},
                          {"Groups", wish.security_groups}});
  };
  add(0, 0, "interface");
  const std::vector<int> cards = efa_cards(type, network);
  const std::size_t cards_an_address = std::max<std::size_t>(cards.size() / 8, 1);
  int addresses = 1;
  for (std::size_t i = 0; i < cards.size(); ++i) {
    add(cards[i], cards[i] == 0 ? 1 : 0, "efa-only");
    if (cards[i] == 0 || i % cards_an_address != 0 || addresses == wish.most_addresses) continue;
    add(cards[i], 1, "interface");
    ++addresses;
  }
  return interfaces;
}

void check_launch_wish(const AwsOptions& aws, const LaunchWish& wish, const Reservation& held) {
  if (held.is_block && wish.placement_group) {
    throw bad_input({"--placement-group"}, "a Capacity Block takes no placement group",
                    "leave it out: a block's instances are close together already");
  }
  if (wish.count > held.instances) {
    throw bad_input({"--count"},
                    fmt::format("{} holds {} instances", held.id, held.instances.value_or(0)),
                    "ask for no more than that");
  }
  const std::optional<std::string> zone =
      text_member(describe_one(aws, "describe-subnets", "--subnet-ids=" + wish.subnet, "Subnets"),
                  "AvailabilityZone");
  if (zone && held.zone && zone != held.zone) {
    throw bad_input(
        {"--subnet"},
        fmt::format("{} is in {}, and {} in {}", wish.subnet, *zone, held.id, *held.zone),
        "give a subnet in " + *held.zone);
  }
}

std::vector<std::string> run_instances_arguments(const Json& request) {
  // The command sets its own count and token over those in the JSON, unless it is given them.
  return {"--cli-input-json", to_text(request), "--count=" + to_text(request.at("MaxCount")),
          "--client-token=" + request.at("ClientToken").get<std::string>()};
}

}  // namespace

Json prepare_launch(const AwsOptions& aws, const LaunchWish& wish) {
  const Reservation held = active_reservation(aws, wish.reservation);
  check_launch_wish(aws, wish, held);
  const std::string& type = *held.instance_type;
  const JsonValue facts =
      describe_one(aws, "describe-instance-types", "--instance-types=" + type, "InstanceTypes");
  const int count = wish.count.value_or(held.instances.value_or(1));
  Json request = {
      {"ImageId", wish.image},
      {"InstanceType", type},
      {"MinCount", count},
      {"MaxCount", count},
      {"ClientToken", wish.client_token.value_or("shakedown-" + held.id)},
      {"NetworkInterfaces", network_interfaces(type, member(facts, "NetworkInfo"), wish)}};
  request["CapacityReservationSpecification"]["CapacityReservationTarget"]
         ["CapacityReservationId"] = held.id;
  if (held.is_block) request["InstanceMarketOptions"]["MarketType"] = "capacity-block";
  if (wish.placement_group) request["Placement"]["GroupName"] = *wish.placement_group;
  if (wish.key_name) request["KeyName"] = *wish.key_name;
  if (wish.instance_profile) request["IamInstanceProfile"]["Name"] = *wish.instance_profile;
  return request;
}

void rehearse_launch(const AwsOptions& aws, const Json& request) {
  try_without_acting(aws, "run-instances", run_instances_arguments(request));
}

Launched launch_instances(const AwsOptions& aws, const Json& request) {
  const JsonDocument reply =
      call_aws(aws, "ec2", "run-instances", run_instances_arguments(request));
  const auto type = find_instance_type(request.at("InstanceType").get<std::string>());
  Launched launched;
  for (const JsonValue& instance : member(reply.value, "Instances")) {
    const std::string id = text_member(instance, "InstanceId").value_or("");
    const auto state = text_member(member(instance, "State"), "Name");
    if (state == "terminated" || state == "shutting-down") {
      throw could_not_run(fmt::format("this client token launched {}, which is {}", id, *state),
                          "to launch anew, give another --client-token");
    }
    launched.instance_ids.push_back(id);
    launched.hosts.push_back({text_member(instance, "PrivateDnsName").value_or(id),
                              type ? type->accelerators : 1,
                              text_member(member(instance, "Placement"), "AvailabilityZone"),
                              text_member(instance, "PrivateIpAddress")});
  }
  return launched;
}

}  // namespace shakedown::cloud

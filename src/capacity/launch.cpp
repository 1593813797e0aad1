#include <fmt/format.h>

#include "capacity/commands.h"
#include "cloud/aws.h"
#include "core/calendar.h"
#include "core/hardware.h"
#include "core/host_line.h"
#include "core/json.h"
#include "core/text.h"
#include "os/files.h"

namespace shakedown::capacity {
namespace {

struct LaunchWish {
  explicit LaunchWish(const Arguments& arguments)
      : subnet(arguments.text("--subnet")), security_groups(arguments.list("--security-group")) {
    if (arguments.has("--count")) count = arguments.integer("--count", 1, 100000);
    if (arguments.has("--addresses")) most_addresses = arguments.integer("--addresses", 1, 32);
  }

  std::string subnet;
  std::vector<std::string> security_groups;
  // By default, all that the reservation holds.
  std::optional<int> count;
  // On each instance. By default, all that TCP needs for its full rate.
  std::optional<int> most_addresses;
};

JsonValue describe_one(const cloud::AwsOptions& aws, const std::string& operation,
                       const std::string& argument, const char* list) {
  const JsonValue items = member(cloud::call_aws(aws, "ec2", operation, {argument}).value, list);
  if (items.is_array() && !items.empty()) return items[0];
  throw bad_input({}, fmt::format("AWS found nothing for {}", argument),
                  "check it, and the region");
}

Reservation active_reservation(const cloud::AwsOptions& aws, const std::string& id) {
  const std::vector<Reservation> found = cloud::fetch_reservations(aws, {id});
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

void check_launch_wish(const cloud::AwsOptions& aws, const LaunchWish& wish,
                       const Reservation& held) {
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

// The run-instances request, once the wish has been checked against what AWS says.
Json prepare_launch(const cloud::AwsOptions& aws, const Arguments& arguments) {
  const LaunchWish wish{arguments};
  const std::optional<std::string> token = arguments.find("--client-token");
  if (token && token->size() > 64)
    throw bad_input({"--client-token"}, "is too long", "give at most 64 characters");
  const Reservation held = active_reservation(aws, arguments.text("RESERVATION"));
  if (held.is_block && arguments.has("--placement-group")) {
    throw bad_input({"--placement-group"}, "a Capacity Block takes no placement group",
                    "leave it out: a block's instances are close together already");
  }
  check_launch_wish(aws, wish, held);
  const std::string& type = *held.instance_type;
  const JsonValue facts =
      describe_one(aws, "describe-instance-types", "--instance-types=" + type, "InstanceTypes");
  const int count = wish.count.value_or(held.instances.value_or(1));
  Json request = {
      {"ImageId", arguments.text("--image")},
      {"InstanceType", type},
      {"MinCount", count},
      {"MaxCount", count},
      // So that launching again starts nothing more.
      {"ClientToken", token.value_or("shakedown-" + held.id)},
      {"NetworkInterfaces", network_interfaces(type, member(facts, "NetworkInfo"), wish)}};
  request["CapacityReservationSpecification"]["CapacityReservationTarget"]
         ["CapacityReservationId"] = held.id;
  if (held.is_block) request["InstanceMarketOptions"]["MarketType"] = "capacity-block";
  if (const auto name = arguments.find("--placement-group"))
    request["Placement"]["GroupName"] = *name;
  if (const auto name = arguments.find("--key-name")) request["KeyName"] = *name;
  if (const auto name = arguments.find("--instance-profile"))
    request["IamInstanceProfile"]["Name"] = *name;
  return request;
}

struct InstanceLaunch {
  bool dry_run = false;
  // In EC2's own terms.
  Json request;
  Sometimes<std::vector<std::string>> instances;
  Sometimes<Hosts> hosts;
};
SHAKEDOWN_FIELDS(InstanceLaunch, dry_run, request, instances, hosts)

Answer<InstanceLaunch> answer_capacity_launch(const Arguments& arguments) {
  const cloud::AwsOptions aws = cloud::aws_options_from(arguments);
  const Json request = prepare_launch(aws, arguments);
  if (arguments.has("--dry-run")) {
    cloud::try_without_acting(aws, "run-instances", run_instances_arguments(request));
    return {{.dry_run = true, .request = request},
            {Lines{{to_text(request, 2), "Dry run: AWS would allow this. Nothing was launched."}}}};
  }
  const JsonDocument reply =
      cloud::call_aws(aws, "ec2", "run-instances", run_instances_arguments(request));
  const auto type = find_instance_type(request.at("InstanceType").get<std::string>());
  std::vector<std::string> ids;
  Hosts hosts;
  for (const JsonValue& instance : member(reply.value, "Instances")) {
    const std::string id = text_member(instance, "InstanceId").value_or("");
    const auto state = text_member(member(instance, "State"), "Name");
    if (state == "terminated" || state == "shutting-down") {
      throw could_not_run(fmt::format("this client token launched {}, which is {}", id, *state),
                          "to launch anew, give another --client-token");
    }
    ids.push_back(id);
    hosts.push_back({text_member(instance, "PrivateDnsName").value_or(id),
                     type ? type->accelerators : 1,
                     text_member(member(instance, "Placement"), "AvailabilityZone"),
                     text_member(instance, "PrivateIpAddress")});
  }
  Lines hosts_file;
  for (const Host& host : hosts) hosts_file.items.push_back(hosts_file_line(host));
  if (const auto path = arguments.find("--out"))
    os::write_file_atomically(*path, hosts_file.text());
  const std::string next =
      fmt::format("  shakedown place --aws --instance-ids {}{}{}", join(ids, ","),
                  aws.region ? " --region " + shell_quote(*aws.region) : "",
                  aws.profile ? " --profile " + shell_quote(*aws.profile) : "");
  return {{false, request, ids, hosts}, {hosts_file, Lines{{"Once they run, order them:", next}}}};
}

}  // namespace

Command capacity_launch_command() {
  return {
      .name = "capacity launch",
      .summary = "Launch instances with EFA into a Capacity Block or a reservation",
      .example =
          "capacity launch cr-0123 --image ami-0123 --subnet subnet-0123 "
          "--security-group sg-0123 --out hosts.txt",
      .options = cloud::with_aws_options(
          {{.name = "RESERVATION", .help = "Its id", .required = true},
           {"--image", "AMI", "The machine image", "", true},
           {"--subnet", "ID", "In the reservation's zone", "", true},
           {"--security-group", "IDS", "For EFA, open to and from itself", "", true},
           {"--count", "N", "By default, all that the reservation holds"},
           {"--addresses", "N", "The most on each instance; fewer save the subnet's, and slow TCP"},
           {"--key-name", "NAME", "The ssh key pair"},
           {"--instance-profile", "NAME", "The instances' IAM profile"},
           {"--placement-group", "NAME", "A cluster placement group, but not for a block"},
           {"--client-token", "TEXT", "A new one launches anew; the same one never twice"},
           {"--out", "FILE", "Write a hosts file"},
           {"--dry-run", "", "Print the request, and have AWS check it"}}),
      .answer = answer_capacity_launch};
}

}  // namespace shakedown::capacity

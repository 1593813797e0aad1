#include <fmt/format.h>

#include <map>
#include <mutex>

#include "cloud/aws.h"
#include "core/json.h"
#include "core/text.h"
#include "supervise/providers/provider.h"

namespace shakedown::supervise {
namespace {

struct Ec2Filter {
  // As describe-instances takes it, and as its reply has it.
  std::string name;
  std::string key;
  std::string value;
};

Ec2Filter ec2_filter_for(const Host& host) {
  if (host.name.starts_with("i-")) return {"instance-id", "InstanceId", host.name};
  if (host.name.starts_with("ip-")) {
    return {"private-dns-name", "PrivateDnsName",
            contains(host.name, ".") ? host.name : host.name + ".*"};
  }
  return {"private-ip-address", "PrivateIpAddress", host.reach_at()};
}

bool instance_matches(const JsonValue& instance, const Ec2Filter& filter) {
  const std::string value = text_member(instance, filter.key).value_or("");
  if (!filter.value.ends_with('*')) return value == filter.value;
  return value.starts_with(filter.value.substr(0, filter.value.size() - 1));
}

std::string instance_id_of(const JsonValue& instance) {
  return text_member(instance, "InstanceId").value_or("");
}

// The user's ssh configuration is written for names of the lost host's kind.
std::optional<std::string> name_like(const Host& lost, const JsonValue& instance) {
  if (lost.name.starts_with("i-")) return instance_id_of(instance);
  if (!lost.name.starts_with("ip-")) return std::nullopt;
  const std::optional<std::string> name = text_member(instance, "PrivateDnsName");
  return name && !contains(lost.name, ".") ? name->substr(0, name->find('.')) : name;
}

// The same type, zone and reservation. The template gives the image and the network.
Json request_for_twin(const JsonValue& lost, const std::string& launch_template) {
  Json request;
  request["LaunchTemplate"]
         [launch_template.starts_with("lt-") ? "LaunchTemplateId" : "LaunchTemplateName"] =
             launch_template;
  if (const auto type = text_member(lost, "InstanceType")) request["InstanceType"] = *type;
  for (const char* key : {"AvailabilityZone", "GroupName"}) {
    if (const auto value = text_member(member(lost, "Placement"), key)) {
      request["Placement"][key] = *value;
    }
  }
  if (const auto reservation = text_member(lost, "CapacityReservationId")) {
    request["CapacityReservationSpecification"]["CapacityReservationTarget"]
           ["CapacityReservationId"] = *reservation;
  }
  if (text_member(lost, "InstanceLifecycle") == "capacity-block") {
    request["InstanceMarketOptions"]["MarketType"] = "capacity-block";
  }
  return request;
}

class Ec2Provider final : public Provider {
 public:
  explicit Ec2Provider(const ProviderOptions& options)
      : aws_{.region = options.region, .profile = options.profile, .limit = options.limit},
        launch_template_(options.launch_template),
        terminates_replaced_(options.terminate_replaced) {}

  void cordon(const Host& host, const std::string& reason) override {
    const Json tag = {{"Key", "shakedown:cordoned"}, {"Value", plain_reason(reason)}};
    call("cordon", host, "create-tags",
         {"--resources=" + instance_id_of(instance_of("cordon", host)),
          "--tags=" + to_text(Json::array({tag}))});
  }

  bool can_terminate() const override { return true; }

  void terminate(const Host& host) override {
    call("terminate", host, "terminate-instances",
         {"--instance-ids=" + instance_id_of(instance_of("terminate", host))});
  }

  bool can_replace() const override { return launch_template_.has_value(); }

  std::optional<Host> replace(const Host& lost) override {
    if (!launch_template_) return std::nullopt;
    const JsonValue old = instance_of("replace", lost);
    JsonValue reply;
    try {
      // With this token, asking again for the same host launches nothing more.
      reply = call("replace", lost, "run-instances",
                   {"--cli-input-json", to_text(request_for_twin(old, *launch_template_)),
                    "--count=1", "--client-token=shakedown-replaces-" + instance_id_of(old)});
    } catch (const cloud::AwsError& error) {
      if (error.service_code == "ReservationCapacityExceeded" && !terminates_replaced_) {
        throw could_not_run(
            fmt::format("cannot replace {}: its reservation is full", lost.name),
            fmt::format("terminate {} to make room, or let the supervisor do so with "
                        "terminate_replaced = true under [supervise.provider]",
                        instance_id_of(old)));
      }
      if (contains(error.service_code, "Capacity") && !contains(error.service_code, "Invalid")) {
        return std::nullopt;
      }
      throw;
    }
    for (const JsonValue& instance : member(reply, "Instances")) {
      const auto address = text_member(instance, "PrivateIpAddress");
      if (!address) continue;
      const auto zone = text_member(member(instance, "Placement"), "AvailabilityZone");
      // The hosts file may call the zone by its id, or by a name of its own.
      const bool same_zone = zone == text_member(member(old, "Placement"), "AvailabilityZone");
      return Host{name_like(lost, instance).value_or(*address), lost.slots,
                  same_zone ? lost.zone : zone, address};
    }
    throw could_not_run(
        fmt::format("cannot replace {}: the instance launched for it has no address", lost.name),
        "see in the EC2 console whether it was terminated, and add a spare by hand");
  }

 private:
  JsonValue call(const char* verb, const Host& host, const std::string& operation,
                 const std::vector<std::string>& arguments) const {
    try {
      return cloud::call_aws(aws_, "ec2", operation, arguments).value;
    } catch (const cloud::AwsError& error) {
      throw cloud::AwsError(
          could_not_run(fmt::format("cannot {} {}: {}", verb, host.name, error.what()),
                        error.next_step),
          error.fault, error.service_code);
    }
  }

  // Remembered, because a terminated instance loses its name and address.
  JsonValue instance_of(const char* verb, const Host& host) {
    require_plain_host(host);
    const std::scoped_lock lock{mutex_};
    if (const auto known = instances_.find(host.name); known != instances_.end()) {
      return known->second;
    }
    const Ec2Filter filter = ec2_filter_for(host);
    const Json wish = {{"Name", filter.name}, {"Values", Json::array({filter.value})}};
    const JsonValue reply =
        call(verb, host, "describe-instances", {"--filters=" + to_text(Json::array({wish}))});
    std::vector<JsonValue> found;
    for (const JsonValue& reservation : member(reply, "Reservations")) {
      for (const JsonValue& instance : member(reservation, "Instances")) {
        if (instance_matches(instance, filter)) found.push_back(instance);
      }
    }
    // Two networks may use the same address, and the other's instance must not be touched.
    if (found.size() == 1) return instances_[host.name] = found[0];
    throw could_not_run(fmt::format("cannot {} {}: EC2 has {} with the {} {}", verb, host.name,
                                    counted(found.size(), "instance"), filter.name, filter.value),
                        "check the region, or name the host by its instance id, with address=IP");
  }

  cloud::AwsOptions aws_;
  std::optional<std::string> launch_template_;
  bool terminates_replaced_;
  // Shared, since a drill terminates through one provider what the supervisor's then replaces.
  static inline std::mutex mutex_;
  static inline std::map<std::string, JsonValue> instances_;
};

}  // namespace

std::unique_ptr<Provider> ec2_provider(const ProviderOptions& options) {
  return std::make_unique<Ec2Provider>(options);
}

}  // namespace shakedown::supervise

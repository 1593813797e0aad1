#include "cloud/capacity.h"

#include <fmt/format.h>

#include "core/calendar.h"
#include "core/json.h"
#include "formats/capacity.h"

namespace shakedown::cloud {
namespace {

std::vector<Reservation> describe_reservations(const AwsOptions& aws,
                                               const std::vector<std::string>& arguments) {
  return formats::capacity_in(call_aws(aws, "ec2", "describe-capacity-reservations", arguments))
      .reservations;
}

}  // namespace

JsonDocument fetch_offers(const AwsOptions& aws, const OfferQuery& query) {
  const char* unit = query.is_ultraserver ? "ultraserver" : "instance";
  std::vector<std::string> arguments = {
      fmt::format("--{}-type={}", unit, query.type),
      fmt::format("--{}-count={}", unit, query.count),
      fmt::format("--capacity-duration-hours={}", query.days * 24)};
  if (query.earliest_start_s) {
    arguments.push_back("--start-date-range=" + format_utc(*query.earliest_start_s));
  }
  if (query.latest_end_s)
    arguments.push_back("--end-date-range=" + format_utc(*query.latest_end_s));
  JsonDocument reply = call_aws(aws, "ec2", "describe-capacity-block-offerings", arguments);
  // With no offers the list may be left out.
  if (reply.value.empty()) reply.value["CapacityBlockOfferings"] = JsonValue::array();
  return reply;
}

std::vector<Reservation> fetch_reservations(const AwsOptions& aws,
                                            const std::vector<std::string>& ids) {
  if (ids.empty()) return describe_reservations(aws, {});
  return describe_reservations(aws, {"--capacity-reservation-ids", to_text(Json(ids))});
}

std::vector<Reservation> fetch_reservations_tagged(const AwsOptions& aws, const std::string& key,
                                                   const std::string& value) {
  const Json filter = {{"Name", "tag:" + key}, {"Values", Json::array({value})}};
  return describe_reservations(aws, {"--filters", to_text(Json::array({filter}))});
}

void try_without_acting(const AwsOptions& aws, const std::string& operation,
                        std::vector<std::string> arguments) {
  arguments.emplace_back("--dry-run");
  try {
    call_aws(aws, "ec2", operation, arguments);
  } catch (const AwsError& error) {
    if (error.service_code != "DryRunOperation") throw;
  }
}

}  // namespace shakedown::cloud

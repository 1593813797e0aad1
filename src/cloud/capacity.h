#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cloud/aws.h"
#include "records/capacity.h"

namespace shakedown::cloud {

struct OfferQuery {
  // An instance type, or an UltraServer type.
  std::string type;
  bool is_ultraserver = false;
  int count = 0;
  int days = 0;
  std::optional<double> earliest_start_s;
  std::optional<double> latest_end_s;
};
SHAKEDOWN_FIELDS(OfferQuery, type, is_ultraserver, count, days, earliest_start_s, latest_end_s)

JsonDocument fetch_offers(const AwsOptions& aws, const OfferQuery& query);

// Without ids, all of the region's.
std::vector<Reservation> fetch_reservations(const AwsOptions& aws,
                                            const std::vector<std::string>& ids);
std::vector<Reservation> fetch_reservations_tagged(const AwsOptions& aws, const std::string& key,
                                                   const std::string& value);

// Has EC2 check a call, and the right to make it, without acting on it.
void try_without_acting(const AwsOptions& aws, const std::string& operation,
                        std::vector<std::string> arguments);

}  // namespace shakedown::cloud

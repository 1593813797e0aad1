#pragma once

#include <optional>
#include <vector>

#include "document/table.h"
#include "records/capacity.h"

namespace shakedown::models {

struct RankedOffer : Offer {
  // What is left after setting up, and before AWS starts to terminate the instances.
  std::optional<double> usable_h;
  std::optional<double> usable_host_hour_usd;
  // Unknown for an instance type that is not in the catalogue.
  std::optional<double> usable_gpu_hour_usd;
};
SHAKEDOWN_FIELDS(RankedOffer, id, instance_type, zone, instances, is_ultraserver, start_s,
                 duration_h, fee_usd, usable_h, usable_host_hour_usd, usable_gpu_hour_usd)

// The cheapest usable hour first; those that cannot be priced last.
std::vector<RankedOffer> rank_offers(const std::vector<Offer>& offers, double setup_s);

// By the fee over the whole length, as the offers themselves state it.
std::optional<std::string> cheapest_offer_as_listed(const std::vector<Offer>& offers);

// When AWS starts to terminate a block's instances. Unknown for any other reservation.
std::optional<double> termination_starts_s(const Reservation& reservation);

Table offers_table(const std::vector<RankedOffer>& offers);
Table reservations_table(const std::vector<Reservation>& reservations);

}  // namespace shakedown::models

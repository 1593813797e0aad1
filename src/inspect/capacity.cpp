#include "formats/capacity.h"

#include "inspect/kinds.h"
#include "models/offers.h"

namespace shakedown::inspect {
namespace {

struct OffersSummary {
  std::string format;
  std::size_t offerings = 0;
  std::vector<std::optional<double>> durations_h, fees_usd;
  std::optional<std::string> best_offering;
};
SHAKEDOWN_FIELDS(OffersSummary, format, offerings, durations_h, fees_usd, best_offering)

struct ReservationsSummary {
  std::string format;
  std::size_t reservations = 0;
  std::vector<std::optional<std::string>> states, instance_types;
  std::vector<std::optional<int>> instances, available_instances;
  std::vector<std::optional<double>> durations_h;
};
SHAKEDOWN_FIELDS(ReservationsSummary, format, reservations, states, instance_types, instances,
                 available_instances, durations_h)

Inspection inspect_offers(const CapacityReply& saved) {
  OffersSummary summary{.format = saved.format,
                        .offerings = saved.offers.size(),
                        .best_offering = models::cheapest_offer_as_listed(saved.offers)};
  for (const Offer& offer : saved.offers) {
    summary.durations_h.push_back(offer.duration_h);
    summary.fees_usd.push_back(offer.fee_usd);
  }
  return {summary, {models::offers_table(models::rank_offers(saved.offers, 0))}, saved.warnings};
}

Inspection inspect_capacity(TextSource& text) {
  const CapacityReply saved = formats::read_capacity(text);
  if (saved.format == "offerings") return inspect_offers(saved);
  ReservationsSummary summary{saved.format, saved.reservations.size()};
  for (const Reservation& each : saved.reservations) {
    summary.states.push_back(each.state);
    summary.instance_types.push_back(each.instance_type);
    summary.instances.push_back(each.instances);
    summary.available_instances.push_back(each.available_instances);
    summary.durations_h.emplace_back();
    if (each.start_s && each.end_s)
      summary.durations_h.back() = (*each.end_s - *each.start_s) / 3600;
  }
  return {summary, {models::reservations_table(saved.reservations)}, saved.warnings};
}

}  // namespace

Format capacity_format() { return {"capacity", formats::claims_capacity, inspect_capacity}; }

}  // namespace shakedown::inspect

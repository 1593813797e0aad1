#include "formats/capacity.h"

#include "core/json.h"
#include "inspect/inspections.h"
#include "models/capacity_table.h"

namespace shakedown::inspect {
namespace {

Json offers_summary(const std::vector<Offer>& offers) {
  Json summary = {{"offerings", offers.size()},
                  {"durations_h", Json::array()},
                  {"fees_usd", Json::array()},
                  {"best_offering", models::cheapest_offer_as_listed(offers)}};
  for (const Offer& offer : offers) {
    summary["durations_h"].push_back(offer.duration_h);
    summary["fees_usd"].push_back(offer.fee_usd);
  }
  return summary;
}

Json reservations_summary(const std::vector<Reservation>& reservations) {
  Json summary = {{"reservations", reservations.size()}};
  for (const char* key :
       {"states", "instance_types", "instances", "available_instances", "durations_h"}) {
    summary[key] = Json::array();
  }
  for (const Reservation& each : reservations) {
    summary["states"].push_back(each.state);
    summary["instance_types"].push_back(each.instance_type);
    summary["instances"].push_back(each.instances);
    summary["available_instances"].push_back(each.available_instances);
    summary["durations_h"].push_back(
        each.start_s && each.end_s ? Json((*each.end_s - *each.start_s) / 3600) : Json());
  }
  return summary;
}

}  // namespace

Reply inspect_capacity(TextSource& text) {
  const CapacityReply saved = formats::read_capacity(text);
  const bool has_offers = saved.format == "offerings";
  Reply reply{.json = {{"format", saved.format}}, .warnings = saved.warnings};
  reply.json.update(has_offers ? offers_summary(saved.offers)
                               : reservations_summary(saved.reservations));
  reply.text = to_terminal(has_offers ? models::offers_table(models::rank_offers(saved.offers, 0))
                                      : models::reservations_table(saved.reservations));
  return reply;
}

}  // namespace shakedown::inspect

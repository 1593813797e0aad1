#include "models/offers.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "core/calendar.h"
#include "core/hardware.h"
#include "models/block.h"

namespace shakedown::models {
namespace {

template <typename Number>
std::string capacity_figure(const std::optional<Number>& figure, int decimals = 0) {
  return figure ? fmt::format("{:.{}f}", static_cast<double>(*figure), decimals) : unknown;
}

std::string capacity_date(const std::optional<double>& seconds) {
  return seconds ? format_utc(*seconds) : unknown;
}

std::optional<InstanceType> catalogue_entry(const std::optional<std::string>& type) {
  return type ? find_instance_type(*type) : std::nullopt;
}

// By the family's name, since a type that is newer than the catalogue is reclaimed as early.
bool runs_on_ultraservers(const std::optional<std::string>& type) {
  static const RE2 family{R"(^(u-(p|trn)|p\d+e-gb|trn\d+u\b))"};
  return type && RE2::PartialMatch(*type, family);
}

RankedOffer priced_offer(const Offer& offer, double setup_s) {
  RankedOffer ranked{offer};
  if (!offer.duration_h) return ranked;
  const bool ultraserver = offer.is_ultraserver || runs_on_ultraservers(offer.instance_type);
  const double usable_h = *offer.duration_h - (block_termination_s(ultraserver) + setup_s) / 3600;
  ranked.usable_h = std::max(usable_h, 0.0);
  if (!offer.fee_usd || usable_h <= 0 || offer.instances.value_or(0) == 0) return ranked;
  ranked.usable_host_hour_usd = *offer.fee_usd / usable_h / *offer.instances;
  if (const std::optional<InstanceType> type = catalogue_entry(offer.instance_type)) {
    ranked.usable_gpu_hour_usd = *ranked.usable_host_hour_usd / type->accelerators;
  }
  return ranked;
}

}  // namespace

std::vector<RankedOffer> rank_offers(const std::vector<Offer>& offers, double setup_s) {
  std::vector<RankedOffer> ranked(offers.size());
  std::ranges::transform(offers, ranked.begin(),
                         [&](const Offer& offer) { return priced_offer(offer, setup_s); });
  // Offers that do not state their size answer one request, so they have the same.
  std::ranges::stable_sort(ranked, {}, [](const RankedOffer& offer) {
    const double usable_h = offer.usable_h.value_or(0);
    return std::tuple(offer.usable_gpu_hour_usd.value_or(HUGE_VAL),
                      offer.usable_host_hour_usd.value_or(HUGE_VAL),
                      offer.fee_usd && usable_h > 0 ? *offer.fee_usd / usable_h : HUGE_VAL);
  });
  return ranked;
}

std::optional<std::string> cheapest_offer_as_listed(const std::vector<Offer>& offers) {
  std::optional<std::string> cheapest;
  double lowest = HUGE_VAL;
  for (const Offer& offer : offers) {
    const double host_hours = offer.duration_h.value_or(0) * offer.instances.value_or(1);
    if (!offer.fee_usd || host_hours <= 0 || *offer.fee_usd / host_hours >= lowest) continue;
    lowest = *offer.fee_usd / host_hours;
    cheapest = offer.id;
  }
  return cheapest;
}

std::optional<double> termination_starts_s(const Reservation& reservation) {
  if (!reservation.is_block || !reservation.end_s) return std::nullopt;
  return *reservation.end_s - block_termination_s(runs_on_ultraservers(reservation.instance_type));
}

Table offers_table(const std::vector<RankedOffer>& offers) {
  Table table{{"offer", "type", "zone", "hosts", "starts", "hours", "usable", "fee, $",
               "$/usable GPU-hour"},
              {}};
  for (const RankedOffer& offer : offers) {
    table.rows.push_back({offer.id, offer.instance_type.value_or(unknown),
                          offer.zone.value_or(unknown), capacity_figure(offer.instances),
                          capacity_date(offer.start_s), capacity_figure(offer.duration_h, 1),
                          capacity_figure(offer.usable_h, 1), capacity_figure(offer.fee_usd, 2),
                          capacity_figure(offer.usable_gpu_hour_usd, 3)});
  }
  return table;
}

Table reservations_table(const std::vector<Reservation>& reservations) {
  Table table{{"reservation", "state", "type", "zone", "hosts", "free", "starts", "ends"}, {}};
  for (const Reservation& each : reservations) {
    table.rows.push_back({each.id, each.state.value_or(unknown),
                          each.instance_type.value_or(unknown), each.zone.value_or(unknown),
                          capacity_figure(each.instances),
                          capacity_figure(each.available_instances), capacity_date(each.start_s),
                          capacity_date(each.end_s)});
  }
  return table;
}

}  // namespace shakedown::models

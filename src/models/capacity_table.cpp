#include "models/capacity_table.h"

#include <fmt/format.h>

#include "core/calendar.h"

namespace shakedown::models {
namespace {

template <typename Number>
std::string capacity_figure(const std::optional<Number>& figure, int decimals = 0) {
  return figure ? fmt::format("{:.{}f}", static_cast<double>(*figure), decimals) : unknown;
}

std::string capacity_date(const std::optional<double>& seconds) {
  return seconds ? format_utc(*seconds) : unknown;
}

}  // namespace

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

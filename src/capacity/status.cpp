#include <algorithm>

#include "capacity/commands.h"
#include "cloud/aws.h"
#include "core/calendar.h"
#include "formats/capacity.h"
#include "models/offers.h"

namespace shakedown::capacity {
namespace {

struct ReservationStatus {
  Flat<Reservation> reservation;
  std::optional<double> termination_starts_s;
};
SHAKEDOWN_FIELDS(ReservationStatus, reservation, termination_starts_s)

struct CapacityStatus {
  std::vector<ReservationStatus> reservations;
};
SHAKEDOWN_FIELDS(CapacityStatus, reservations)

Answer<CapacityStatus> answer_capacity_status(const Arguments& arguments) {
  const std::vector<std::string> ids = arguments.all("RESERVATION");
  CapacityReply found;
  if (arguments.has("--from")) {
    found = formats::read_capacity_file(arguments.text("--from"), false);
    std::erase_if(found.reservations, [&](const Reservation& each) {
      return !ids.empty() && std::ranges::count(ids, each.id) == 0;
    });
  } else {
    found.reservations = cloud::fetch_reservations(cloud::aws_options_from(arguments), ids);
  }
  Answer<CapacityStatus> answer{.shown = {Paragraph{"No reservations."}},
                                .warnings = found.warnings};
  Lines endings;
  for (const Reservation& each : found.reservations) {
    const std::optional<double> termination_s = models::termination_starts_s(each);
    answer.record.reservations.push_back({each, termination_s});
    if (termination_s && (each.state == "active" || each.state == "scheduled")) {
      endings.items.push_back(each.id + ": AWS starts to terminate its instances at " +
                              format_utc(*termination_s));
    }
    if (each.state == "payment-failed") {
      answer.warnings.push_back("the payment for " + each.id + " failed, so it holds nothing");
    }
  }
  if (!found.reservations.empty())
    answer.shown = {models::reservations_table(found.reservations), endings};
  return answer;
}

}  // namespace

Command capacity_status_command() {
  return {.name = "capacity status",
          .summary = "Show reservations, and when a block's instances will be terminated",
          .example = "capacity status --region us-east-1",
          .options = cloud::with_aws_options(
              {{.name = "RESERVATION", .help = "Ids; by default, all", .many = true},
               {"--from", "FILE", "Read a saved reply instead of asking AWS"}}),
          .answer = answer_capacity_status};
}

}  // namespace shakedown::capacity

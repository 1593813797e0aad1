#include <fmt/format.h>

#include "cloud/aws_options.h"
#include "cloud/capacity.h"
#include "cloud/commands.h"
#include "core/calendar.h"
#include "core/json.h"
#include "formats/capacity.h"
#include "models/capacity_table.h"

namespace shakedown::cloud {
namespace {

Reply answer_capacity_status(const Arguments& arguments) {
  const std::vector<std::string> ids = arguments.all("RESERVATION");
  CapacityReply found;
  if (arguments.has("--from")) {
    found = formats::read_capacity_file(arguments.text("--from"), false);
    std::erase_if(found.reservations, [&](const Reservation& each) {
      return !ids.empty() && std::ranges::count(ids, each.id) == 0;
    });
  } else {
    found.reservations = fetch_reservations(aws_options_from(arguments), ids);
  }
  Reply reply{.json = {{"reservations", Json::array()}}, .warnings = found.warnings};
  reply.text = found.reservations.empty()
                   ? "No reservations.\n"
                   : to_terminal(models::reservations_table(found.reservations));
  for (const Reservation& each : found.reservations) {
    const std::optional<double> termination_s = models::termination_starts_s(each);
    reply.json["reservations"].emplace_back(each)["termination_starts_s"] = termination_s;
    if (termination_s && (each.state == "active" || each.state == "scheduled")) {
      reply.text += fmt::format("{}: AWS starts to terminate its instances at {}\n", each.id,
                                format_utc(*termination_s));
    }
    if (each.state == "payment-failed") {
      reply.warnings.push_back("the payment for " + each.id + " failed, so it holds nothing");
    }
  }
  return reply;
}

}  // namespace

Command capacity_status_command() {
  return {.name = "capacity status",
          .summary = "Show reservations, and when a block's instances will be terminated",
          .example = "capacity status --region us-east-1",
          .options = with_aws_options(
              {{.name = "RESERVATION", .help = "Ids; by default, all", .many = true},
               {"--from", "FILE", "Read a saved reply instead of asking AWS"}}),
          .answer = answer_capacity_status};
}

}  // namespace shakedown::cloud

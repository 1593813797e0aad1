#include "formats/capacity.h"

#include <cmath>

#include "core/text.h"
#include "formats/log_line.h"
#include "formats/prefixed_document.h"

namespace shakedown::formats {
namespace {

constexpr const char* save_capacity_again =
    "save the JSON output of `aws ec2 describe-capacity-block-offerings` or "
    "`describe-capacity-reservations` again";

// The fields of one offer or reservation. A missing one is unknown; a senseless one is refused.
class CapacityFields {
 public:
  CapacityFields(const JsonDocument& reply, const JsonValue& item) : reply_(reply), item_(item) {}

  std::optional<std::string> text(std::string_view key) const { return text_member(item_, key); }

  std::string id(std::string_view key) const {
    if (const std::optional<std::string> found = text(key)) return *found;
    throw bad_input(reply_.where, "an entry has no " + std::string(key), save_capacity_again);
  }

  std::optional<double> number(std::string_view key, double most = 1e12) const {
    if (member(item_, key).is_null()) return std::nullopt;
    const std::optional<double> figure = numeric_member(item_, key);
    if (!figure || *figure < 0 || *figure > most) throw senseless(key, "a number in range");
    return figure;
  }

  std::optional<int> count(std::string_view key) const {
    const std::optional<double> figure = number(key, 1e6);
    return figure ? std::optional(static_cast<int>(std::lround(*figure))) : std::nullopt;
  }

  std::optional<double> time(std::string_view key) const {
    if (!text(key)) return number(key);
    if (const std::optional<double> seconds = find_timestamp(*text(key))) return seconds;
    throw senseless(key, "a date with a time");
  }

  std::optional<double> hours_from_start_to_end() const {
    const std::optional<double> start_s = time("StartDate");
    const std::optional<double> end_s = time("EndDate");
    if (!start_s || !end_s) return std::nullopt;
    if (*end_s < *start_s) throw senseless("EndDate", "after StartDate");
    return (*end_s - *start_s) / 3600;
  }

 private:
  Error senseless(std::string_view key, const std::string& wanted) const {
    return bad_input(reply_.where_is(text(key).value_or(std::string(key))),
                     std::string(key) + " is not " + wanted, save_capacity_again);
  }

  const JsonDocument& reply_;
  const JsonValue& item_;
};

Offer offer_in(const CapacityFields& fields) {
  Offer offer;
  offer.id = fields.id("CapacityBlockOfferingId");
  offer.instance_type = fields.text("InstanceType");
  offer.zone = fields.text("AvailabilityZone");
  offer.instances = fields.count("InstanceCount");
  offer.is_ultraserver = fields.text("UltraserverType").has_value();
  offer.start_s = fields.time("StartDate");
  offer.duration_h = fields.hours_from_start_to_end();
  if (!offer.duration_h) offer.duration_h = fields.number("CapacityBlockDurationHours");
  if (to_lower(trim(fields.text("CurrencyCode").value_or("USD"))) == "usd") {
    offer.fee_usd = fields.number("UpfrontFee");
  }
  return offer;
}

Reservation reservation_in(const JsonDocument& reply, const JsonValue& item) {
  const CapacityFields fields{reply, item};
  Reservation reservation;
  reservation.id = fields.id("CapacityReservationId");
  reservation.state = fields.text("State");
  reservation.instance_type = fields.text("InstanceType");
  reservation.zone = fields.text("AvailabilityZone");
  reservation.instances = fields.count("TotalInstanceCount");
  reservation.available_instances = fields.count("AvailableInstanceCount");
  reservation.is_block = fields.text("ReservationType") == "capacity-block";
  reservation.start_s = fields.time("StartDate");
  reservation.end_s = fields.time("EndDate");
  // A block that has not started shows its size only in a tag.
  for (const JsonValue& tag : member(item, "Tags")) {
    if (reservation.instances.value_or(0) == 0 &&
        text_member(tag, "Key") == "aws:ec2capacityreservation:incrementalRequestedQuantity") {
      reservation.instances = CapacityFields{reply, tag}.count("Value");
    }
  }
  return reservation;
}

void add_capacity_page(const JsonDocument& page, CapacityReply& all) {
  const JsonValue& top = page.value;
  // --query leaves a bare list.
  const bool bare_offers =
      top.is_array() && (top.empty() || top[0].contains("CapacityBlockOfferingId"));
  const JsonValue& offers = bare_offers ? top : member(top, "CapacityBlockOfferings");
  const JsonValue& reservations = top.is_array() ? top : member(top, "CapacityReservations");
  if (offers.is_array()) {
    all.format = "offerings";
    for (const JsonValue& item : offers) all.offers.push_back(offer_in({page, item}));
  } else if (reservations.is_array()) {
    all.format = "reservations";
    for (const JsonValue& item : reservations)
      all.reservations.push_back(reservation_in(page, item));
  } else if (const JsonValue& one = member(top, "CapacityReservation"); one.is_object()) {
    all.format = "reservation";
    all.reservations.push_back(reservation_in(page, one));
  } else {
    throw bad_input(page.where, "this holds neither offers nor reservations", save_capacity_again);
  }
  all.warnings.clear();
  for (const Offer& offer : all.offers) {
    if (!offer.fee_usd) all.warnings.push_back(offer.id + " states no fee in US dollars");
  }
  if (text_member(top, "NextToken")) {
    all.warnings.push_back(page.where.file + " ends with a NextToken, so more pages are missing");
  }
}

}  // namespace

bool claims_capacity(std::string_view head) {
  const auto names = [&](const char* key) { return contains(head, key); };
  // An instance names its reservation too.
  return starts_like_json(head) && !names("\"InstanceId\"") &&
         (names("\"CapacityBlockOffering") || names("\"CapacityReservation"));
}

CapacityReply capacity_in(const JsonDocument& reply) {
  CapacityReply all;
  add_capacity_page(reply, all);
  return all;
}

CapacityReply read_capacity(TextSource& text) {
  CapacityReply all;
  JsonText pages{text};
  while (const std::optional<JsonDocument> page = pages.next()) add_capacity_page(*page, all);
  if (all.format.empty()) throw bad_input(text.where(), "the file is empty", save_capacity_again);
  return all;
}

CapacityReply read_capacity_file(const std::string& path, bool wants_offers) {
  TextSource text = open_document(path);
  CapacityReply reply = read_capacity(text);
  if ((reply.format == "offerings") == wants_offers) return reply;
  throw bad_input(
      {path},
      wants_offers ? "this holds reservations, not offers" : "this holds offers, not reservations",
      save_capacity_again);
}

}  // namespace shakedown::formats

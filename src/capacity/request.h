#pragma once

#include <optional>
#include <string>
#include <vector>

#include "records/capacity.h"
#include "records/verdict.h"

// A folder that holds one wish for a block: what was asked and offered, the pilot behind it, and
// at most one purchase.
namespace shakedown::capacity {

constexpr const char* request_file = "request.json";
constexpr const char* purchase_file = "purchase.json";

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

struct Request {
  int format = 1;
  std::optional<std::string> region;
  std::optional<std::string> profile;
  // Unknown for saved offers.
  std::optional<OfferQuery> query;
  // The cheapest usable hour first.
  std::vector<Offer> offers;
  // If a pilot was named.
  std::optional<Outcome> pilot_verdict;
};
SHAKEDOWN_FIELDS(Request, format, region, profile, query, offers, pilot_verdict)

// Written before AWS is asked, so that a crash cannot make us forget that we may have bought.
struct Purchase {
  std::string offer;
  // Goes on the reservation as a tag, since the call takes no client token.
  std::string token;
  double asked_at_s = 0;
  // Known once AWS has confirmed it.
  std::optional<Reservation> reservation;
};
SHAKEDOWN_FIELDS(Purchase, offer, token, asked_at_s, reservation)

}  // namespace shakedown::capacity

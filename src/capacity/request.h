#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cloud/capacity.h"
#include "os/files.h"
#include "records/verdict.h"

// A folder that holds one wish for a block: what was asked and offered, the pilot behind it, and
// at most one purchase.
namespace shakedown::capacity {

struct Request {
  int format = 1;
  std::optional<std::string> region;
  std::optional<std::string> profile;
  // Unknown for saved offers.
  std::optional<cloud::OfferQuery> query;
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

// Refuses a folder that holds a purchase, or files of the user's.
void write_request(const os::Path& folder, const Request& request);
Request read_request(const os::Path& folder);

std::optional<Purchase> read_purchase(const os::Path& folder);
void write_purchase(const os::Path& folder, const Purchase& purchase);
// Only for a purchase that AWS is known not to have made.
void forget_purchase(const os::Path& folder);

}  // namespace shakedown::capacity

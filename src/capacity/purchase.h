#pragma once

#include <optional>
#include <string>

#include "capacity/request.h"

namespace shakedown::capacity {

// Asks AWS whether the purchase would be allowed.
void rehearse_purchase(const cloud::AwsOptions& aws, const Offer& offer);

// Buys the offer, unless `folder` shows that a purchase was tried before: then it only looks for
// that one. After a lost reply it looks for up to `patience`. The result has no reservation
// while it is unknown whether AWS acted.
Purchase purchase_once(const cloud::AwsOptions& aws, const os::Path& folder, const Offer& offer,
                       Seconds patience);

// Looks for the purchase that `folder` records, and never buys.
Purchase settle_purchase(const cloud::AwsOptions& aws, const os::Path& folder, Seconds patience);

}  // namespace shakedown::capacity

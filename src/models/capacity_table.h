#pragma once

#include <vector>

#include "document/table.h"
#include "models/offers.h"

namespace shakedown::models {

Table offers_table(const std::vector<RankedOffer>& offers);
Table reservations_table(const std::vector<Reservation>& reservations);

}  // namespace shakedown::models

#pragma once

#include <string>
#include <string_view>

#include "records/capacity.h"
#include "text/json_text.h"

namespace shakedown::formats {

bool claims_capacity(std::string_view head);

CapacityReply capacity_in(const JsonDocument& reply);
// The file may hold the pages of a reply one after another.
CapacityReply read_capacity(TextSource& text);
// Refuses a file that holds reservations where offers are wanted, or the reverse.
CapacityReply read_capacity_file(const std::string& path, bool wants_offers);

}  // namespace shakedown::formats

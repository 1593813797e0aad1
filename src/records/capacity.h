#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"

// Times are seconds since 1970.
namespace shakedown {

// A Capacity Block that is for sale.
struct Offer {
  std::string id;
  std::optional<std::string> instance_type;
  std::optional<std::string> zone;
  std::optional<int> instances;
  bool is_ultraserver = false;
  std::optional<double> start_s;
  std::optional<double> duration_h;
  // For the whole block. Unknown in any other currency.
  std::optional<double> fee_usd;
};
SHAKEDOWN_FIELDS(Offer, id, instance_type, zone, instances, is_ultraserver, start_s, duration_h,
                 fee_usd)

struct Reservation {
  std::string id;
  std::optional<std::string> state;
  std::optional<std::string> instance_type;
  std::optional<std::string> zone;
  std::optional<int> instances;
  std::optional<int> available_instances;
  bool is_block = false;
  std::optional<double> start_s;
  std::optional<double> end_s;
};
SHAKEDOWN_FIELDS(Reservation, id, state, instance_type, zone, instances, available_instances,
                 is_block, start_s, end_s)

// A reply of one of EC2's capacity calls.
struct CapacityReply {
  // "offerings", "reservations" or "reservation".
  std::string format;
  std::vector<Offer> offers;
  std::vector<Reservation> reservations;
  std::vector<std::string> warnings;
};

}  // namespace shakedown

#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "models/checkpoint.h"
#include "models/worksheet.h"

namespace shakedown::models {

constexpr int most_hosts_in_a_block = 64;
constexpr int most_block_hosts_in_an_organisation = 256;

// Capacity Blocks last 1 to 14 days, or whole weeks up to 182 days. Throws a bad-input Error
// without a place.
int block_days_of(Seconds duration);
// How long before a block's end AWS starts to terminate its instances.
double block_termination_s(bool ultraserver);

// Faults that take a host, or a whole UltraServer, out of use.
struct HostLosses {
  // Of the whole job, while it runs.
  double per_s = 0;
  Seconds repair{0};
};

// Dollars for one host and hour, for the ways of renting that the user wants compared.
struct HostPrices {
  std::optional<double> block;
  std::optional<double> reservation;
  std::optional<double> managed;
  std::optional<double> spot;
};

struct BlockQuestion {
  // With no checkpoint and no interruption.
  Seconds work{0};
  int hosts = 0;
  int spares = 0;
  // More than 1 for UltraServers.
  int hosts_per_unit = 1;
  // In the organisation's other blocks on those dates.
  int held_hosts = 0;
  Seconds setup{0};
  Seconds final_write{0};
  double goodput = 1;
  // Behind the goodput, unless the user gave that. There is no probability without it.
  std::optional<Recovery> recovery;
  // These two come with the recovery. The goodput above leaves the waits out.
  HostLosses losses;
  double confidence = 0;
  std::optional<int> days;
  std::optional<std::chrono::sys_days> start;
  HostPrices prices;
  double managed_goodput = 1;
  double spot_goodput = 1;
};

// Gives the answer in a sentence.
std::string plan_block(const BlockQuestion& asked, Worksheet& sheet);

}  // namespace shakedown::models

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "records/capacity.h"

namespace shakedown {

// TCP payload that went one way. A zone is unknown for a peer that is none of the job's hosts.
struct Flow {
  std::optional<std::string> from;
  std::optional<std::string> to;
  // "job", "rendezvous", "storage", "monitoring", "other", or a name from the recipe.
  std::string purpose;
  // Retransmissions included.
  std::uint64_t bytes = 0;
  std::uint64_t retransmitted_bytes = 0;
};
SHAKEDOWN_FIELDS(Flow, from, to, purpose, bytes, retransmitted_bytes)

// What a placement's hosts sent and received during one run.
struct Traffic {
  std::vector<Flow> flows;
  // Sent on the hosts' interfaces, but by no socket that was seen, so to nobody known.
  std::uint64_t unexplained_bytes = 0;
};
SHAKEDOWN_FIELDS(Traffic, flows, unexplained_bytes)

// What one of a pilot's own stages sent, such as the network's probes.
struct StageTraffic {
  std::string stage;
  Traffic traffic;
};
SHAKEDOWN_FIELDS(StageTraffic, stage, traffic)

struct PriceTier {
  // Counted from the first byte after the free allowance. The last tier has no end.
  std::optional<double> up_to_bytes;
  double price_usd = 0;
};
SHAKEDOWN_FIELDS(PriceTier, up_to_bytes, price_usd)

// What traffic between zones costs.
struct Tariff {
  std::string name;
  // Nobody chose it.
  bool assumed = false;
  // At how many of its two ends a byte is billed.
  int billed_ends = 1;
  // What a price is for: 10^9 or 2^30 bytes.
  double unit_bytes = 1e9;
  std::vector<PriceTier> tiers;
  double free_bytes = 0;
  double discount = 0;
  // Packet headers, as a share of the payload. This is their share at an MTU of 1,500.
  double header_allowance = 0.046;
  // Purposes, and paths written "a>b".
  std::vector<std::string> uncharged;
};
SHAKEDOWN_FIELDS(Tariff, name, assumed, billed_ends, unit_bytes, tiers, free_bytes, discount,
                 header_allowance, uncharged)

// The real run that a pilot stands for.
struct Decision {
  std::vector<int> hosts_per_zone;
  std::optional<double> tokens;
  std::optional<double> host_hour_usd;
  // The share of the time that makes progress.
  std::optional<double> goodput;
  // To stop the job in one place and start it in another.
  std::optional<double> move_s;
  std::vector<Offer> offers;
  // Of the pilot's baseline, where the recipe or a topology file names it.
  std::optional<std::string> instance_type;
};
SHAKEDOWN_FIELDS(Decision, hosts_per_zone, tokens, host_hour_usd, goodput, move_s, offers,
                 instance_type)

}  // namespace shakedown

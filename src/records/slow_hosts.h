#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"

namespace shakedown {

// Why two hosts were tested together.
namespace pair_purpose {
// With all other hosts at once.
inline const std::string screen = "screen";
// `from` is a suspect, and `to` a sound partner.
inline const std::string confirm = "confirm";
// Two sound hosts, for a suspect to be held against.
inline const std::string control = "control";
// Two sound hosts that were slow together.
inline const std::string link = "link";
// Two confirmed suspects. If they are fast together, what they share is at fault.
inline const std::string uplink = "uplink";
}  // namespace pair_purpose

struct PairTest {
  // From 1. The tests of a round run at once.
  int round = 0;
  std::string purpose;
  std::string from;
  std::string to;
  // Of the slower direction. Unknown where the test failed.
  std::optional<double> bits_per_s;
  // The shortest, where it was asked for.
  std::optional<double> rtt_us;
};
SHAKEDOWN_FIELDS(PairTest, round, purpose, from, to, bits_per_s, rtt_us)

namespace host_speed {
inline const std::string sound = "sound";
inline const std::string slow = "slow";
inline const std::string behind_uplink = "behind-slow-uplink";
// Slow, but it has no zone and its round trips are long: it may only be far away.
inline const std::string far = "far";
inline const std::string undecided = "undecided";
}  // namespace host_speed

struct HostSpeed {
  std::string name;
  std::string state = host_speed::undecided;
  // Its best, and what like hosts reach.
  std::optional<double> bits_per_s;
  std::optional<double> peers_bits_per_s;
  // The sound hosts with which it was confirmed.
  std::vector<std::string> partners;
  // Why it is undecided.
  std::optional<std::string> why;
};
SHAKEDOWN_FIELDS(HostSpeed, name, state, bits_per_s, peers_bits_per_s, partners, why)

// A slow part of the network between sound hosts.
struct SlowPath {
  // A link's two ends, or the hosts behind an uplink.
  std::vector<std::string> hosts;
  // An uplink's, where a topology names it.
  std::optional<std::string> switch_name;
  double bits_per_s = 0;
  double peers_bits_per_s = 0;
};
SHAKEDOWN_FIELDS(SlowPath, hosts, switch_name, bits_per_s, peers_bits_per_s)

// Hosts of one zone and machine type.
struct PeerGroup {
  std::optional<std::string> zone;
  std::string machine_type;
  int hosts = 0;
  // Of a sound pair.
  std::optional<double> typical_bits_per_s;
  // Above this rate a host cannot be told from its peers.
  std::optional<double> slow_below_bits_per_s;
  // Whether the whole group is slow. Unknown without an expected rate.
  std::optional<bool> below_expected;
};
SHAKEDOWN_FIELDS(PeerGroup, zone, machine_type, hosts, typical_bits_per_s, slow_below_bits_per_s,
                 below_expected)

struct SlowHostSearch {
  // The names of the hosts whose state is slow.
  std::vector<std::string> slow_hosts;
  std::vector<HostSpeed> hosts;
  std::vector<SlowPath> slow_links;
  std::vector<SlowPath> slow_uplinks;
  std::vector<PeerGroup> groups;
  std::optional<double> expected_bits_per_s;
  int rounds = 0;
  std::vector<PairTest> tests;
};
SHAKEDOWN_FIELDS(SlowHostSearch, slow_hosts, hosts, slow_links, slow_uplinks, groups,
                 expected_bits_per_s, rounds, tests)

}  // namespace shakedown

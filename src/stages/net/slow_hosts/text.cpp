#include "stages/net/slow_hosts/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/text.h"
#include "core/units.h"

namespace shakedown::net {
namespace {

std::string rate_beside_peers(double own, double peers) {
  if (own <= 1 || peers <= 0) return "no test got through";
  return fmt::format("{}, {:.0f}% of its peers' {}", format_bandwidth({own}), 100 * own / peers,
                     format_bandwidth({peers}));
}

void add_host_sentences(const SlowHostSearch& search, std::vector<std::string>& sentences) {
  for (const HostSpeed& host : search.hosts) {
    const std::string rate =
        rate_beside_peers(host.bits_per_s.value_or(0), host.peers_bits_per_s.value_or(0));
    if (host.state == host_speed::slow) {
      sentences.push_back(
          fmt::format("{} is slow: {}, confirmed with {}. Look at its network card, or replace it.",
                      host.name, rate, list_briefly(host.partners, 3)));
    } else if (host.state == host_speed::far) {
      sentences.push_back(fmt::format(
          "{} may be in another zone: {}, and its round trips are longer. Give each host its zone.",
          host.name, rate));
    }
  }
}

void add_network_sentences(const SlowHostSearch& search, std::vector<std::string>& sentences) {
  for (const SlowPath& uplink : search.slow_uplinks) {
    sentences.push_back(fmt::format(
        "The uplink {}that {} share is slow: {}. They are fast among themselves.",
        uplink.switch_name ? "of " + *uplink.switch_name + " " : "", list_briefly(uplink.hosts),
        rate_beside_peers(uplink.bits_per_s, uplink.peers_bits_per_s)));
  }
  for (const SlowPath& link : search.slow_links) {
    sentences.push_back(fmt::format("The link between {} is slow: {}. Both are fast with others.",
                                    join(link.hosts, " and "),
                                    rate_beside_peers(link.bits_per_s, link.peers_bits_per_s)));
  }
  for (const PeerGroup& group : search.groups) {
    if (!group.below_expected.value_or(false)) continue;
    sentences.push_back(fmt::format("The hosts{} are slow throughout: {}, where {} is expected.",
                                    group.zone ? " of zone " + *group.zone : "",
                                    format_bandwidth({group.typical_bits_per_s.value_or(0)}),
                                    format_bandwidth({search.expected_bits_per_s.value_or(0)})));
  }
}

std::string nobody_is_slow(const SlowHostSearch& search, std::size_t sound) {
  std::string text =
      fmt::format("None of the {} compared is slower than its peers", counted(sound, "host"));
  double share = 1;
  for (const PeerGroup& group : search.groups) {
    if (!group.slow_below_bits_per_s || !group.typical_bits_per_s) continue;
    share = std::min(share, *group.slow_below_bits_per_s / *group.typical_bits_per_s);
  }
  if (share < 1) text += fmt::format(" by {:.0f}% or more", 100 * (1 - share));
  return text + (search.expected_bits_per_s
                     ? "."
                     : "; without an expected rate, all of them may be slow alike.");
}

}  // namespace

std::vector<std::string> slow_host_sentences(const SlowHostSearch& search) {
  std::vector<std::string> sentences;
  add_host_sentences(search, sentences);
  add_network_sentences(search, sentences);
  const auto sound = std::ranges::count(search.hosts, host_speed::sound, &HostSpeed::state);
  if (sentences.empty() && sound > 0) {
    sentences.push_back(nobody_is_slow(search, static_cast<std::size_t>(sound)));
  }
  std::map<std::string, std::vector<std::string>> undecided;
  for (const HostSpeed& host : search.hosts) {
    if (host.why) undecided[*host.why].push_back(host.name);
  }
  for (const auto& [why, names] : undecided) {
    sentences.push_back(fmt::format("Undecided: {} ({}).", list_briefly(names), why));
  }
  return sentences;
}

}  // namespace shakedown::net

#include "stages/net/tally.h"

#include <algorithm>

namespace shakedown::net {
namespace {

void drop_link_detail(Link& link) {
  link.rtt_detail = link.loaded_rtt_detail = std::nullopt;
  link.alone = link.shared = std::nullopt;
}

}  // namespace

NetTally::NetTally(const Hosts& hosts)
    : hosts_(hosts),
      zones_(zones_of(hosts)),
      zone_tallies_((zones_.size() + 1) * (zones_.size() + 1)),
      measured_(hosts.size() * hosts.size()),
      listed_(measured_.size()) {
  for (const Host& host : hosts) {
    const auto zone = std::ranges::find(zones_, host.zone.value_or(""));
    zone_of_.push_back(static_cast<std::size_t>(zone - zones_.begin()));
  }
  coverage_.all_pairs = hosts.size() * (hosts.size() - 1);
}

ZoneTally& NetTally::zone_tally_of(const Direction& direction) {
  return zone_tallies_[zone_of_[direction.from] * (zones_.size() + 1) + zone_of_[direction.to]];
}

void NetTally::prepare(NetStep& step) {
  if (step.batch.spec.message_bytes == 0 || step.figure == Figure::large) return;
  for (Direction& direction : step.batch.directions) {
    direction.wants_samples = zone_tally_of(direction).asks_for_samples(step.figure) ||
                              coverage_.measured_pairs < most_listed_directions;
  }
}

void NetTally::take(const NetStep& step, const Direction& direction, const ProbeOutcome& outcome) {
  const std::uint64_t size_bytes = step.batch.spec.message_bytes;
  zone_tally_of(direction).take(step.figure, direction, outcome, size_bytes);
  if (step.figure == Figure::alone && outcome.throughput) ++coverage_.pairs_alone;
  // By the sum of the two places, which a round's pairs have in common: they lie together.
  const std::size_t sum = direction.from + direction.to;
  const std::size_t count = hosts_.size();
  const std::size_t at = (sum < count ? sum : sum - count) * count + direction.from;
  if (!measured_[at]) {
    measured_[at] = true;
    listed_[at] = coverage_.measured_pairs++ < most_listed_directions;
  }
  if (!listed_[at] && step.figure != Figure::sustained) return;
  record_figure(links_[{direction.from, direction.to}], step.figure, outcome, size_bytes);
}

void NetTally::end_step() {
  for (ZoneTally& tally : zone_tallies_) tally.end_batch();
}

std::optional<double> NetTally::rate_alone(const Direction& pair) const {
  const auto there = links_.find({pair.from, pair.to});
  const auto back = links_.find({pair.to, pair.from});
  if (there == links_.end() || back == links_.end()) return std::nullopt;
  return std::min(there->second.throughput_bits_per_s, back->second.throughput_bits_per_s);
}

NetResult NetTally::result() const {
  NetResult result{.coverage = coverage_};
  std::map<HostPlacePair, Link> links = links_;
  if (links.size() > most_detailed_directions) {
    for (auto& [places, link] : links) drop_link_detail(link);
  }
  for (std::size_t i = 0; i < zone_tallies_.size(); ++i) {
    for (const ZoneTally::Outlier& worst : zone_tallies_[i].outliers()) {
      record_figure(links[{worst.direction.from, worst.direction.to}], worst.figure, worst.outcome,
                    small_message_bytes);
    }
    const std::size_t from = i / (zones_.size() + 1);
    const std::size_t to = i % (zones_.size() + 1);
    if (from == zones_.size() || to == zones_.size() || zone_tallies_[i].is_empty()) continue;
    Link& link = result.zone_pairs.emplace_back(zone_tallies_[i].link());
    link.from = zones_[from];
    link.to = zones_[to];
  }
  std::vector<bool> seen(hosts_.size());
  result.pairs.reserve(links.size());
  for (auto& [places, link] : links) {
    link.from = hosts_[places.first].name;
    link.to = hosts_[places.second].name;
    seen[places.first] = true;
    result.pairs.push_back(std::move(link));
  }
  for (std::size_t place = 0; place < hosts_.size(); ++place) {
    if (!seen[place]) result.unmeasured_hosts.push_back(hosts_[place].name);
  }
  return result;
}

}  // namespace shakedown::net

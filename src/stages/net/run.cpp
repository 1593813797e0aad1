#include "stages/net/run.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "os/progress.h"
#include "stages/net/zone_tally.h"

namespace shakedown::net {
namespace {

// Turns outcomes into a NetResult as they come, in memory that does not grow with their number.
class NetTally {
 public:
  explicit NetTally(const Hosts& hosts)
      : hosts_(hosts),
        zones_(zones_of(hosts)),
        zone_tallies_((zones_.size() + 1) * (zones_.size() + 1)),
        measured_(hosts.size() * hosts.size()),
        listed_(measured_.size()) {
    for (const Host& host : hosts) {
      const auto zone = std::ranges::find(zones_, host.zone.value_or(""));
      zone_of_.push_back(static_cast<std::size_t>(zone - zones_.begin()));
    }
    coverage.all_pairs = hosts.size() * (hosts.size() - 1);
  }

  // Before a step runs: marks the directions whose single round trips are needed.
  void prepare(NetStep& step) {
    if (step.batch.spec.message_bytes == 0 || step.figure == Figure::large) return;
    for (Direction& direction : step.batch.directions) {
      direction.wants_samples = zone_tally_of(direction).asks_for_samples(step.figure) ||
                                coverage.measured_pairs < most_listed_directions;
    }
  }

  // The outcomes of one step must come together, followed by end_step().
  void take(const NetStep& step, const Direction& direction, const ProbeOutcome& outcome) {
    const std::uint64_t size_bytes = step.batch.spec.message_bytes;
    zone_tally_of(direction).take(step.figure, direction, outcome, size_bytes);
    if (step.figure == Figure::alone && outcome.throughput) ++coverage.pairs_alone;
    // By the sum of the two places, which a round's pairs have in common: they lie together.
    const std::size_t sum = direction.from + direction.to;
    const std::size_t count = hosts_.size();
    const std::size_t at = (sum < count ? sum : sum - count) * count + direction.from;
    if (!measured_[at]) {
      measured_[at] = true;
      listed_[at] = coverage.measured_pairs++ < most_listed_directions;
    }
    if (!listed_[at] && step.figure != Figure::sustained) return;
    record_figure(links_[{direction.from, direction.to}], step.figure, outcome, size_bytes);
  }

  void end_step() {
    for (ZoneTally& tally : zone_tallies_) tally.end_batch();
  }

  // The slower direction's throughput alone.
  std::optional<double> rate_alone(const Direction& pair) const {
    const auto there = links_.find({pair.from, pair.to});
    const auto back = links_.find({pair.to, pair.from});
    if (there == links_.end() || back == links_.end()) return std::nullopt;
    return std::min(there->second.throughput_bits_per_s, back->second.throughput_bits_per_s);
  }

  NetResult result() const {
    NetResult result{.coverage = coverage};
    std::map<HostPlacePair, Link> links = links_;
    if (links.size() > most_detailed_directions) {
      for (auto& [places, link] : links) {
        link.rtt_detail = link.loaded_rtt_detail = std::nullopt;
        link.alone = link.shared = std::nullopt;
      }
    }
    for (std::size_t i = 0; i < zone_tallies_.size(); ++i) {
      for (const ZoneTally::Outlier& worst : zone_tallies_[i].outliers()) {
        record_figure(links[{worst.direction.from, worst.direction.to}], worst.figure,
                      worst.outcome, small_message_bytes);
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

  NetCoverage coverage;

 private:
  using HostPlacePair = std::pair<std::uint32_t, std::uint32_t>;

  ZoneTally& zone_tally_of(const Direction& direction) {
    return zone_tallies_[zone_of_[direction.from] * (zones_.size() + 1) + zone_of_[direction.to]];
  }

  const Hosts& hosts_;
  std::vector<std::string> zones_;
  // By host. One past the last zone stands for none.
  std::vector<std::size_t> zone_of_;
  std::vector<ZoneTally> zone_tallies_;
  // A place for each direction.
  std::vector<bool> measured_;
  std::vector<bool> listed_;
  std::map<HostPlacePair, Link> links_;
};

}  // namespace

NetResult run_net_plan(const Hosts& hosts, const NetPlan& plan, Prober& prober,
                       const std::function<void()>& after_rounds) {
  NetTally tally(hosts);
  const Seconds start = prober.now();
  const Seconds expected = plan.expected_time();
  const auto run = [&](const std::string& task, NetSteps steps) {
    if (steps.empty()) return;
    for (NetStep& step : steps) tally.prepare(step);
    const auto between_steps = [&] {
      tally.end_step();
      os::progress::show("net: " + task, std::min((prober.now() - start) / expected, 0.99));
    };
    const NetStep* current = nullptr;
    between_steps();
    prober.run(steps, [&](const NetStep& step, const Direction& way, const ProbeOutcome& outcome) {
      if (std::exchange(current, &step) != &step) between_steps();
      tally.take(step, way, outcome);
    });
    tally.end_step();
  };

  run("a pair of each zone pair", plan.opening());
  for (const Direction& pair : plan.references()) {
    run("loss below saturation", plan.loss(pair, tally.rate_alone(pair)));
  }
  const NetSteps closing = plan.closing();
  const int all_rounds = plan.round_robin().rounds();
  int done = 0;
  for (; done < plan.rounds(); ++done) {
    const Seconds left = start + plan.budget() - least_time_of(closing) - prober.now();
    if (done > 1 && left < plan.round_time()) break;
    const Seconds needed = plan.round_time() * allowance_for_a_round * (plan.rounds() - done);
    run(fmt::format("{} of {} rounds", plan.rounds(), all_rounds),
        plan.round(done, plan.pairs_alone_in(left - needed)));
  }
  after_rounds();
  if (!closing.empty()) {
    const Seconds time{closing.front().batch.spec.duration_s};
    run(format_duration(time) + " at full rate, to outlast burst credits", closing);
  }

  tally.coverage.all_rounds = all_rounds;
  tally.coverage.budget_s = plan.budget().count();
  NetResult result = tally.result();
  result.rounds = done;
  return result;
}

}  // namespace shakedown::net

// Groups of growing size, all groups of one size at once.

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/distribution.h"
#include "core/text.h"
#include "stages/fabric/inquiry.h"

namespace shakedown::fabric {
namespace {

const std::string scaling_check = "scaling";
constexpr std::size_t most_group_rounds = 6;
// Routes are hashed, so sound groups differ more than sound adapters do.
constexpr double group_tolerance = 0.2;
constexpr double least_usual_efficiency = 0.5;

// A zone that is smaller than `size` is one group, unless the step before has had it whole.
std::vector<Load> groups_of(const std::vector<Hosts>& zones, std::size_t size, std::size_t before) {
  std::vector<Load> loads;
  for (const Hosts& zone : zones) {
    const auto own = static_cast<std::ptrdiff_t>(std::min(size, zone.size()));
    for (auto first = zone.begin(); zone.size() > before && zone.end() - first >= own;
         first += own) {
      loads.push_back({Load::Shape::ring, {first, first + own}});
    }
  }
  return loads;
}

void claim_group(Inquiry& inquiry, const Hosts& hosts, const stage::Judged& judged) {
  std::vector<std::string> shared = inquiry.path_of(hosts[0].name);
  for (const Host& host : hosts) {
    shared.erase(std::ranges::mismatch(shared, inquiry.path_of(host.name)).in1, shared.end());
  }
  stage::Finding finding =
      shortfall(scaling_check, judged.yardstick, judged.level, judged.against, "like groups'");
  finding.part = stage::Part::switch_;
  finding.device = shared.empty() ? "above " + list_briefly(names_of(hosts), 3) : shared.back();
  finding.text += ", for each host of a group of " + std::to_string(hosts.size());
  finding.hosts_behind = names_of(hosts);
  inquiry.claim(std::move(finding), [&](const Inquiry::Trial& trial) {
    return trial.load.shape == Load::Shape::ring && trial.load.hosts == hosts;
  });
}

// The rate of the middle group of that size. Nothing if a larger group would tell no more.
std::optional<double> examine_groups_of(Inquiry& inquiry, const std::vector<Load>& loads,
                                        std::size_t size) {
  std::vector<std::vector<double>> samples(loads.size());
  std::vector<stage::Judged> judged;
  std::vector<Reading> readings;
  const auto has_failed = [](const stage::Judged& group) { return group.level == 0; };
  // The rails have shown what pairs can do.
  const bool compares = size > 2 && loads.size() > 2 && std::ranges::all_of(loads, [&](auto& load) {
                          return load.hosts.size() == size;
                        });
  for (std::size_t round = 1;; ++round) {
    readings = inquiry.sample("groups of " + counted(size, "host"), loads, samples);
    judged = stage::judge_speeds(samples, {.tolerance = group_tolerance});
    const bool is_open = (compares && stage::any_in_doubt(judged)) ||
                         (round < 2 && std::ranges::any_of(judged, has_failed));
    if (!is_open || round == most_group_rounds || !inquiry.is_before(1)) break;
  }
  std::vector<double> levels;
  bool goes_on = true;
  for (std::size_t i = 0; i < loads.size(); ++i) {
    const Hosts& hosts = loads[i].hosts;
    if (hosts.size() == size) levels.push_back(judged[i].level);
    if (compares && judged[i].standing == stage::Standing::slow) {
      claim_group(inquiry, hosts, judged[i]);
      goes_on = false;
    } else if (has_failed(judged[i])) {
      const std::string why =
          fmt::format("a group of {} failed: {}", hosts.size(), readings[i].text);
      inquiry.found.unchecked.push_back({scaling_check, names_of(hosts), why, true});
      goes_on = false;
    } else if (compares && judged[i].level < (1 - 2 * group_tolerance) * judged[i].against) {
      inquiry.found.warnings.push_back(
          fmt::format("The group of {} was slower than like groups, but not steadily.",
                      list_briefly(names_of(hosts), 4)));
    }
  }
  return goes_on ? median_of(levels) : std::nullopt;
}

}  // namespace

std::vector<std::size_t> group_sizes(std::size_t hosts, stage::Level level) {
  if (hosts < 2) return {};
  // The quick level takes longer steps, and no more than three.
  const auto root = static_cast<std::size_t>(std::ceil(std::sqrt(static_cast<double>(hosts) / 2)));
  const std::size_t factor =
      level == stage::Level::quick ? std::bit_ceil(std::max<std::size_t>(2, root)) : 2;
  std::vector<std::size_t> sizes;
  for (std::size_t size = 2; size < hosts; size *= factor) sizes.push_back(size);
  sizes.push_back(hosts);
  return sizes;
}

void examine_groups(Inquiry& inquiry) {
  const std::vector<Hosts> zones = inquiry.zones();
  if (zones.empty() || inquiry.gauge.doubt()) return;
  const std::size_t largest = std::ranges::max(zones, {}, &Hosts::size).size();
  std::size_t before = 1;
  std::optional<double> of_pairs;
  for (const std::size_t size : group_sizes(largest, inquiry.terms.level)) {
    // The first and the last give the efficiency, whatever the time.
    if (of_pairs && size < largest && !inquiry.is_before(0.9)) continue;
    const std::optional<double> rate =
        examine_groups_of(inquiry, groups_of(zones, size, before), size);
    if (!rate) return;
    before = size;
    of_pairs = of_pairs.value_or(*rate);
    const double efficiency = *rate / *of_pairs;
    const std::string name = counted(size, "host");
    inquiry.found.figures.push_back({scaling_check, "", name, *rate / 1e9, "Gbit/s"});
    inquiry.found.figures.push_back({"scaling-efficiency", "", name, 100 * efficiency, "%"});
    if (size < largest || efficiency >= least_usual_efficiency) continue;
    inquiry.found.warnings.push_back(fmt::format(
        "In a group of {} each carries {:.0f}% of what it does in a pair. Ask the provider "
        "whether the fabric is oversubscribed.",
        name, 100 * efficiency));
  }
}

}  // namespace shakedown::fabric

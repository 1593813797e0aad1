// Like devices give the same bits for the same product, every time. So a device is wrong if it
// differs from itself, or from most of the others.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/text.h"
#include "stages/burn/judge.h"

namespace shakedown::burn {
namespace {

// What the devices of one kind computed in one round.
class Vote {
 public:
  Vote(const std::vector<const TestedDevice*>& devices, std::size_t round) : round_(round) {
    for (const TestedDevice* device : devices) {
      if (round < device->rounds.size() && !results_of(*device).empty()) voters.push_back(device);
    }
    std::size_t steady = 0;
    for (const TestedDevice* device : voters) {
      if (!repeats_itself(*device)) continue;
      ++steady;
      for (const Tally& tally : results_of(*device)) ++votes_[tally.operands][tally.digest];
    }
    // That many broken devices are less likely than a library that does not repeat itself.
    is_void_ = 2 * steady < voters.size();
  }

  std::optional<std::string> why_undecided() const {
    if (is_void_) {
      return "the same product gave different bits from one time to the next, and too few like "
             "devices repeat themselves to tell a fault from the library's doing";
    }
    const auto is_split = [&](const auto& entry) { return !majority(entry.first); };
    if (std::ranges::none_of(votes_, is_split)) return std::nullopt;
    return "like devices gave different bits for the same product, and no majority says which "
           "are right; test them together with one more host";
  }

  // Its text and its evidence.
  std::optional<std::pair<std::string, std::vector<std::string>>> fault_of(
      const TestedDevice& device) const {
    if (is_void_) return std::nullopt;
    int batches = 0;
    int wrong = 0;
    std::vector<std::string> evidence;
    for (const Tally& tally : results_of(device)) {
      batches += tally.batches;
      const auto right = majority(tally.operands);
      if (!right || right->first == tally.digest) continue;
      wrong += tally.batches;
      constexpr std::size_t most_lines = 4;
      if (evidence.size() == most_lines) continue;
      evidence.push_back(fmt::format("operands {}: checksum {} here, and {} on {}", tally.operands,
                                     tally.digest, right->first,
                                     counted(right->second, "like device")));
    }
    if (wrong == 0) return std::nullopt;
    return std::pair{fmt::format("gave other bits than its peers for the same matrix product, in "
                                 "{} of {} batches",
                                 wrong, batches),
                     evidence};
  }

  std::vector<const TestedDevice*> voters;

 private:
  const std::vector<Tally>& results_of(const TestedDevice& device) const {
    return device.rounds[round_].results;
  }

  bool repeats_itself(const TestedDevice& device) const {
    std::set<int> operands;
    return std::ranges::all_of(results_of(device), [&](const Tally& tally) {
      return operands.insert(tally.operands).second;
    });
  }

  std::optional<std::pair<std::string, std::size_t>> majority(int operands) const {
    if (!votes_.contains(operands)) return std::nullopt;
    std::size_t all = 0;
    for (const auto& [digest, count] : votes_.at(operands)) all += count;
    for (const auto& entry : votes_.at(operands)) {
      if (2 * entry.second > all) return entry;
    }
    return std::nullopt;
  }

  std::size_t round_;
  bool is_void_ = false;
  // By operands, then by digest.
  std::map<int, std::map<std::string, std::size_t>> votes_;
};

}  // namespace

void vote_on_results(const Burn& burn, Sightings& sightings, stage::Examination& examination) {
  for (const auto& [kind, devices] : devices_by_kind(burn)) {
    std::optional<std::string> undecided;
    for (std::size_t round = 0; round < burn.round_ends_s.size(); ++round) {
      const Vote vote{devices, round};
      if (!undecided) undecided = vote.why_undecided();
      for (const TestedDevice* device : vote.voters) {
        const auto fault = vote.fault_of(*device);
        if (!fault) continue;
        sightings.push_back({round, finding_about(burn, *device, "results", fault->first)});
        sightings.back().finding.evidence = fault->second;
      }
    }
    for (const TestedDevice* device : devices) {
      if (device->rounds.empty() || device->rounds.front().results.empty()) continue;
      if (undecided) {
        add_unchecked(examination.unchecked, {"results", {device->host}, *undecided, true});
        continue;
      }
      examination.figures.push_back({"results", device->host, device->identity.name});
      if (devices.size() > 1) continue;
      add_unchecked(examination.unchecked,
                    {"results",
                     {device->host},
                     "there is no like device, so results were compared only with themselves"});
    }
  }
}

}  // namespace shakedown::burn

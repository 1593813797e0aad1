#include <algorithm>
#include <map>
#include <numeric>

#include "topology/search/search.h"

namespace shakedown::topology {
namespace {

class RunPacker {
 public:
  RunPacker(const std::vector<std::size_t>& run_end, const std::vector<std::size_t>& capacities)
      : run_end_(run_end),
        slack_(std::reduce(capacities.begin(), capacities.end()) - run_end.size()) {
    for (std::size_t node = capacities.size(); node-- > 0;) {
      by_room_[capacities[node]].push_back(node);
    }
    owners_.reserve(run_end.size());
  }

  std::vector<std::size_t> pack(Packing packing) {
    while (left() > 0) {
      const std::size_t largest = by_room_.rbegin()->first;
      if (packing == Packing::largest_first || largest >= left()) {
        deal(largest, std::min(largest, left()));
      } else if (packing == Packing::aligned_stretches) {
        deal_aligned_stretch(largest);
      } else {
        deal_whole_runs(largest);
      }
    }
    return std::move(owners_);
  }

 private:
  std::size_t left() const { return run_end_.size() - owners_.size(); }
  std::size_t rest_of_run() const { return run_end_[owners_.size()] - owners_.size(); }
  bool is_inside_run() const {
    return !owners_.empty() && run_end_[owners_.size() - 1] != owners_.size();
  }

  // The most positions, up to `room`, that end with a run.
  std::size_t aligned_count(std::size_t room) const {
    const std::size_t start = owners_.size();
    if (room >= left()) return left();
    const auto cut_run = std::ranges::lower_bound(run_end_, run_end_[start + room]);
    return std::max(start, static_cast<std::size_t>(cut_run - run_end_.begin())) - start;
  }

  std::size_t deal(std::size_t room, std::size_t count) {
    const auto nodes = by_room_.find(room);
    const std::size_t node = nodes->second.back();
    nodes->second.pop_back();
    if (nodes->second.empty()) by_room_.erase(nodes);
    owners_.insert(owners_.end(), count, node);
    return node;
  }

  void deal_aligned_stretch(std::size_t largest) {
    for (auto nodes = by_room_.rbegin(); nodes != by_room_.rend(); ++nodes) {
      const std::size_t room = nodes->first;
      const std::size_t count = aligned_count(room);
      if (count == 0) break;
      if (room - count > slack_) continue;
      slack_ -= room - count;
      deal(room, count);
      return;
    }
    deal(largest, largest);
  }

  void deal_whole_runs(std::size_t largest) {
    std::size_t room = largest;
    std::size_t count = aligned_count(largest);
    if (count == 0) {
      count = largest;
    } else if (is_inside_run()) {
      count = rest_of_run();
      room = by_room_.lower_bound(count)->first;
    }
    const std::size_t node = deal(room, count);
    if (room > count) by_room_[room - count].push_back(node);
  }

  const std::vector<std::size_t>& run_end_;
  // Hosts that may still go unused.
  std::size_t slack_;
  std::map<std::size_t, std::vector<std::size_t>> by_room_;
  std::vector<std::size_t> owners_;
};

}  // namespace

std::vector<std::size_t> pack_positions(const std::vector<std::size_t>& run_end,
                                        const std::vector<std::size_t>& capacities,
                                        Packing packing) {
  return RunPacker(run_end, capacities).pack(packing);
}

}  // namespace shakedown::topology

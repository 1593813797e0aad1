#include "diagnose/waits_look.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "core/distribution.h"
#include "core/json.h"
#include "core/text.h"

namespace shakedown::diagnose {
namespace {

// A rank that is 5% slower holds the others up for a little less than 5% of a step.
constexpr double least_share_held = 0.04;
constexpr double least_clock_deficit = 0.05;

using Shares = std::vector<double>;

struct TimedRank {
  const std::string* host = nullptr;
  const RankWaits* waits = nullptr;
  double share_held = 0;
};

// The mean of the middle half.
double midmean(Shares shares) {
  std::ranges::sort(shares);
  const auto cut = std::ssize(shares) / 4;
  return std::accumulate(shares.begin() + cut, shares.end() - cut, 0.0) /
         static_cast<double>(std::ssize(shares) - 2 * cut);
}

Shares less_each(Shares shares, const Shares& others) {
  std::ranges::transform(shares, others, shares.begin(), std::minus{});
  return shares;
}

// The lower median of each slice, so that one host of two still stands out.
Shares typical_of(const std::vector<Shares>& ranks) {
  Shares typical;
  Shares column(ranks.size());
  for (std::size_t slice = 0; slice < ranks[0].size(); ++slice) {
    std::ranges::transform(ranks, column.begin(), [&](const Shares& rank) { return rank[slice]; });
    const auto middle = column.begin() + (std::ssize(column) - 1) / 2;
    std::ranges::nth_element(column, middle);
    typical.push_back(*middle);
  }
  return typical;
}

// It is large, far beyond its own scatter, and in most slices. A save now and then is not.
bool is_lasting(Shares excess) {
  std::ranges::sort(excess);
  const std::size_t count = excess.size();
  const double spread = excess[count - 1 - count / 4] - excess[count / 4];
  const double level = midmean(excess);
  return level >= least_share_held && excess[count / 4] > 0.01 &&
         level > 2.5 * spread / std::sqrt(static_cast<double>(count));
}

std::vector<TimedRank> those_who_hold_up(const std::vector<TimedRank>& ranks, bool discounts_queues,
                                         std::vector<int>& doubtful) {
  std::vector<Shares> working;
  std::vector<Shares> unqueued;
  std::vector<Shares> computing;
  for (const TimedRank& rank : ranks) {
    working.push_back(rank.waits->working);
    computing.push_back({rank.waits->computing});
    unqueued.push_back(less_each(rank.waits->working, rank.waits->queueing));
  }
  const Shares typical = typical_of(working);
  const Shares typical_unqueued = typical_of(unqueued);
  const double typical_computing = typical_of(computing)[0];
  // The others make no steps: that is a hang, a save or an evaluation.
  if (std::ranges::max(typical) <= 0) return {};
  const bool others_step = median_of(typical) > 0;
  std::vector<TimedRank> holders;
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    const Shares excess = less_each(working[i], typical);
    // One that computes much more than the others queues because of that.
    const bool is_crowded_out =
        discounts_queues && computing[i][0] < 1.25 * typical_computing + 0.002;
    const Shares own = is_crowded_out ? less_each(unqueued[i], typical_unqueued) : excess;
    const auto is_large = [](const Shares& shares) {
      return std::reduce(shares.begin(), shares.end()) >=
             0.75 * least_share_held * static_cast<double>(shares.size());
    };
    if (is_large(excess) && is_large(own)) doubtful.push_back(ranks[i].waits->rank);
    if (others_step && is_lasting(excess) &&
        midmean(own) >= std::max(0.75 * least_share_held, midmean(excess) / 2)) {
      holders.push_back({ranks[i].host, ranks[i].waits, midmean(excess)});
    }
  }
  return holders;
}

// More than this are a stage of a pipeline, a role, or a fault that hosts share.
std::size_t most_straggling_hosts(const WaitsSeen& seen) {
  return std::clamp<std::size_t>(seen.hosts.size() / 4, 1, 3);
}

std::string what_links_show(const HostWaits& host) {
  if (host.link_trouble.empty()) return "";
  std::vector<std::string> trouble;
  for (const auto& [label, count] : host.link_trouble) {
    if (count > 0) trouble.push_back(fmt::format("{} ({:.0f})", label, count));
  }
  return "; its links showed " +
         (trouble.empty() ? "no drops or retransmissions" : join(trouble, ", "));
}

void add_slow_ranks(const WaitsSeen& seen, std::vector<TimedRank> ranks, Stragglers& result) {
  std::set<const std::string*> hosts;
  // If many stand out, one of them may still stand out from the rest.
  do {
    ranks = those_who_hold_up(ranks, seen.share_a_machine, result.doubtful);
    hosts.clear();
    for (const TimedRank& rank : ranks) hosts.insert(rank.host);
  } while (hosts.size() > most_straggling_hosts(seen));
  std::ranges::sort(ranks, std::greater{}, &TimedRank::share_held);
  for (const TimedRank& rank : ranks) {
    const double waits = std::max(1 - midmean(rank.waits->working), 0.0);
    const std::string evidence = fmt::format(
        "rank {} on {} holds the others up: it waits for {:.0f}% of the time, and they for "
        "{:.0f}%{}{}",
        rank.waits->rank, *rank.host, 100 * waits, 100 * (waits + rank.share_held),
        !seen.share_a_machine && midmean(rank.waits->queueing) > rank.share_held / 2
            ? "; it has to queue for a processor"
            : "",
        what_links_show(seen.hosts.at(*rank.host)));
    result.found.push_back(
        {{*rank.host, rank.waits->rank, Fault::slow, evidence}, rank.share_held});
  }
}

// A low clock alone is no evidence: at the power cap, the GPU with the most work has the lowest.
void add_throttled_gpus(const WaitsSeen& seen, Stragglers& result) {
  std::vector<double> clocks;
  for (const auto& [name, host] : seen.hosts) {
    for (const GpuAtWork& gpu : host.gpus) {
      if (!gpu.is_throttled) clocks.push_back(gpu.clock_mhz);
    }
  }
  if (clocks.empty()) return;
  const double usual_mhz = median_of(clocks).value_or(0);
  std::vector<Straggler> found;
  for (const auto& [name, host] : seen.hosts) {
    const auto gpu = std::ranges::min_element(host.gpus, {}, [](const GpuAtWork& each) {
      return std::pair{!each.is_throttled, each.clock_mhz};
    });
    if (gpu == host.gpus.end() || !gpu->is_throttled ||
        gpu->clock_mhz > (1 - least_clock_deficit) * usual_mhz) {
      continue;
    }
    const std::string evidence = fmt::format(
        "GPU {}{} on {} is throttled to {:.0f} MHz{}, while the job's others run at {:.0f} MHz{}",
        gpu->index, gpu->rank ? fmt::format(" of rank {}", *gpu->rank) : "", name, gpu->clock_mhz,
        gpu->temperature_c ? fmt::format(" at {:.0f} C", *gpu->temperature_c) : "", usual_mhz,
        what_links_show(host));
    found.push_back({{name, gpu->rank, Fault::slow, evidence}});
  }
  if (found.size() <= most_straggling_hosts(seen)) result.found = std::move(found);
}

// For a slow nvidia-smi.
constexpr Seconds waits_allowance{30};

}  // namespace

Stragglers find_stragglers(const WaitsSeen& seen) {
  Stragglers result;
  std::vector<TimedRank> timed;
  std::size_t count = 0;
  bool uses_gpus = false;
  for (const auto& [name, host] : seen.hosts) {
    count += std::max<std::size_t>(host.ranks.size(), 1);
    for (const RankWaits& rank : host.ranks) {
      uses_gpus = uses_gpus || rank.uses_gpu;
      if (rank.working.empty() || rank.queueing.size() != rank.working.size()) continue;
      if (!timed.empty() && rank.working.size() != timed[0].waits->working.size()) continue;
      timed.push_back({&name, &rank});
      result.queueing = std::max(result.queueing, midmean(rank.queueing));
    }
  }
  if (uses_gpus) {
    add_throttled_gpus(seen, result);
    result.unchecked =
        "whether a rank is slow for another reason than a throttled GPU, since ranks on GPUs spin "
        "while they wait";
    return result;
  }
  if (timed.size() > 1) add_slow_ranks(seen, timed, result);
  const bool none_waits = std::ranges::all_of(
      timed, [](const TimedRank& rank) { return midmean(rank.waits->working) > 0.999; });
  if (timed.size() < count) {
    result.unchecked = "whether a rank is slow, since the system did not show the waits of all";
  } else if (timed.size() > 1 && none_waits) {
    result.unchecked = "whether a rank is slow, since none was seen to wait; they may spin instead";
  }
  return result;
}

bool is_among(const Culprit& culprit, const std::vector<Straggler>& stragglers) {
  return std::ranges::any_of(stragglers, [&](const Straggler& other) {
    return other.culprit.host == culprit.host && other.culprit.rank == culprit.rank;
  });
}

std::vector<Culprit> culprits_of(const std::vector<Straggler>& stragglers) {
  std::vector<Culprit> culprits(stragglers.size());
  std::ranges::transform(stragglers, culprits.begin(), &Straggler::culprit);
  return culprits;
}

WaitsLook::WaitsLook(fleet::Fleet& fleet, const std::map<std::string, WaitsQuestion>& questions)
    : fleet_(fleet) {
  for (const auto& [host, question] : questions) {
    requests_[host] = fleet.ask(host, "time_waits", question);
    deadline_ = os::Deadline{question.slice * question.slices + waits_allowance};
  }
}

// Only so that the fleet forgets the requests.
WaitsLook::~WaitsLook() { collect(os::Deadline{Seconds{0}}); }

bool WaitsLook::is_over() const {
  return deadline_.passed() || std::ranges::all_of(requests_, [&](const auto& request) {
           return fleet_.is_answered(request.second);
         });
}

WaitsSeen WaitsLook::collect(const os::Deadline& deadline) {
  WaitsSeen seen;
  std::set<std::string> machines;
  for (const auto& [host, request] : std::exchange(requests_, {})) {
    try {
      seen.hosts[host] = fleet_.await(request, os::Deadline{deadline.left()}).get<HostWaits>();
      if (!machines.insert(fleet_.facts(host).boot_id).second) seen.share_a_machine = true;
    } catch (const std::exception&) {
      seen.hosts[host] = {};
    }
  }
  return seen;
}

Stragglers WaitsLook::finish() { return find_stragglers(collect(deadline_)); }

Stragglers look_for_stragglers(fleet::Fleet& fleet,
                               const std::map<std::string, std::vector<RankToTime>>& ranks) {
  const auto look = [&](Seconds slice, int slices) {
    std::map<std::string, WaitsQuestion> questions;
    for (const auto& [host, own] : ranks) questions[host] = {std::nullopt, own, slice, slices};
    return WaitsLook{fleet, questions}.finish();
  };
  Stragglers first = look(Seconds{0.5}, 6);
  if (first.found.empty() && first.doubtful.empty()) return first;
  // A rank that is late only in some slices may have steps that are longer than those.
  Stragglers second = look(Seconds{first.found.empty() ? 1.5 : 0.75}, 8);
  const auto was_suspect = [&](int rank) { return std::ranges::count(first.doubtful, rank) > 0; };
  std::erase_if(second.found, [&](const Straggler& straggler) {
    return !is_among(straggler.culprit, first.found) &&
           !was_suspect(straggler.culprit.rank.value_or(-1));
  });
  if (second.found.empty() && !second.unchecked &&
      std::ranges::any_of(second.doubtful, was_suspect)) {
    second.unchecked =
        "whether a rank is slow: some waited less than the others, but not clearly in every step";
  }
  return second;
}

}  // namespace shakedown::diagnose

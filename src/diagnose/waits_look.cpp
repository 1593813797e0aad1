#include "diagnose/waits_look.h"

#include <algorithm>
#include <set>

#include "core/json.h"

namespace shakedown::diagnose {
namespace {

// For a slow nvidia-smi.
constexpr Seconds waits_allowance{30};

}  // namespace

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

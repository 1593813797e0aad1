#include "stages/net/warnings.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "core/units.h"

namespace shakedown::net {
namespace {

// A baseline rate lies far below the burst rate. A smaller fall is more likely other traffic.
constexpr double most_kept_after_burst = 0.7;
// A shorter run wavers too much, and spends no credits to speak of.
constexpr double shortest_run_to_judge_s = 2;

std::optional<std::string> warning_of_spent_credits(const Link& link) {
  if (!link.sustained || link.sustained->duration_s < shortest_run_to_judge_s) return std::nullopt;
  const std::vector<double>& series = link.sustained->series_bits_per_s;
  const auto tenth = static_cast<std::ptrdiff_t>(series.size() / 10);
  if (tenth == 0) return std::nullopt;
  const double early = *std::min_element(series.begin(), series.begin() + tenth);
  const auto last_fast = std::find_if(series.rbegin(), series.rend(), [&](double rate) {
    return rate >= most_kept_after_burst * early;
  });
  if (last_fast - series.rbegin() < tenth) return std::nullopt;
  const double late = *std::max_element(series.end() - tenth, series.end());
  const double share_fast =
      static_cast<double>(series.rend() - last_fast) / static_cast<double>(series.size());
  return fmt::format(
      "throughput from {} to {} fell from {} to {} after {} and stayed there, as when burst "
      "credits run out; plan with the lower rate, which the shorter measurements do not show",
      link.from, link.to, format_bandwidth({early}), format_bandwidth({late}),
      format_duration(Seconds{link.sustained->duration_s * share_fast}));
}

}  // namespace

std::vector<std::string> net_warnings(const Hosts& hosts, const NetResult& result) {
  std::vector<std::string> warnings;
  std::vector<std::string> without_zone;
  for (const Host& host : hosts) {
    if (!host.zone) without_zone.push_back(host.name);
  }
  if (!without_zone.empty()) {
    warnings.push_back(fmt::format(
        "no zone is known for {}, so no zone pair covers them; add zone=NAME in the hosts file",
        list_briefly(without_zone)));
  }
  const auto is_control = [](const Link& link) { return link.from == link.to; };
  if (!result.zone_pairs.empty() && std::ranges::none_of(result.zone_pairs, is_control)) {
    warnings.emplace_back("no zone has two hosts, so there is no control to compare with");
  }
  for (const Link& link : result.pairs) {
    if (const auto warning = warning_of_spent_credits(link)) warnings.push_back(*warning);
  }
  return warnings;
}

}  // namespace shakedown::net

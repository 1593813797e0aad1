#include "stages/net/notes.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/text.h"
#include "core/units.h"
#include "document/cells.h"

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

constexpr double notable_wait_for_processors = 1.1;

std::string net_method_note(const NetResult& result) {
  std::string note = result.transport == "mpi" ? "Measured over MPI" : "Measured over TCP";
  if (result.mpi_transport) note += " (which used " + *result.mpi_transport + ")";
  if (result.ip_version) note += fmt::format(" and IPv{}", *result.ip_version);
  if (result.interface) note += " on " + *result.interface;
  if (result.streams) {
    note += ", with " + counted(static_cast<std::size_t>(*result.streams), "stream");
  }
  return note + ".";
}

std::string net_coverage_note(const NetResult& result, const NetCoverage& coverage) {
  const auto rounds = static_cast<std::size_t>(coverage.all_rounds);
  std::string note =
      coverage.measured_pairs == coverage.all_pairs && result.rounds == coverage.all_rounds
          ? fmt::format("All {} directions, in {}.", coverage.all_pairs, counted(rounds, "round"))
          : fmt::format("A sample: {} of {}, and {} of {} directions.", result.rounds,
                        counted(rounds, "round"), coverage.measured_pairs, coverage.all_pairs);
  if (coverage.pairs_alone > 0 && coverage.pairs_alone < coverage.measured_pairs) {
    note += fmt::format(" Throughput alone was measured in {} of them.", coverage.pairs_alone);
  }
  if (result.pairs.size() < coverage.measured_pairs) {
    note += fmt::format(" The JSON lists {}: the first and the worst.", result.pairs.size());
  }
  return note;
}

std::optional<std::string> busy_hosts_note(const std::vector<Link>& links) {
  for (const Link& link : links) {
    if (!link.rtt_detail) continue;
    const double network_us = link.rtt_detail->median_us.value;
    const double timed_us = link.rtt_detail->as_timed_us.median;
    if (timed_us < notable_wait_for_processors * network_us) continue;
    return fmt::format(
        "The hosts were busy. Medians leave out waits for a processor; with them, the one from {} "
        "to {} is {}.",
        link.from, link.to, microseconds_or_unknown(timed_us));
  }
  return std::nullopt;
}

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

std::vector<std::string> slow_host_sentences(const NetResult& result) {
  if (!result.slow_host_search) return {};
  const SlowHostSearch& search = *result.slow_host_search;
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

std::vector<std::string> net_notes(const NetResult& result) {
  std::vector<std::string> notes = {net_method_note(result)};
  if (result.coverage) notes.push_back(net_coverage_note(result, *result.coverage));
  if (!result.unmeasured_hosts.empty()) {
    notes.push_back(fmt::format("Not measured: {}.", list_briefly(result.unmeasured_hosts)));
  }
  const auto has = [&](auto Link::*figure) {
    return std::ranges::any_of(result.pairs,
                               [&](const Link& link) { return (link.*figure).has_value(); });
  };
  if (has(&Link::shared_bits_per_s)) {
    notes.emplace_back(
        "Throughput is a pair's alone; \"all at once\" is its part while every host sends.");
    if (!has(&Link::sustained))
      notes.emplace_back("The long run that shows burst credits running out was not made.");
  }
  const std::vector<Link>& links = result.zone_pairs.empty() ? result.pairs : result.zone_pairs;
  if (const std::optional<std::string> note = busy_hosts_note(links)) notes.push_back(*note);

  return notes;
}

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

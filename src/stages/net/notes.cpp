#include "stages/net/notes.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "core/text.h"
#include "core/units.h"
#include "document/cells.h"
#include "stages/net/slow_hosts/text.h"

namespace shakedown::net {
namespace {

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

}  // namespace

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
  if (result.slow_host_search) {
    std::ranges::move(slow_host_sentences(*result.slow_host_search), std::back_inserter(notes));
  }
  return notes;
}

}  // namespace shakedown::net

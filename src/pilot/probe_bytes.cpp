#include "pilot/probe_bytes.h"

#include <algorithm>

#include "stages/net/plan.h"

namespace shakedown::pilot {
namespace {

// What a P5 gets with one address.
constexpr double most_tcp_bits_per_s = 100e9;
constexpr double usual_stream_warm_up_s = 0.25;

double sender_bytes_per_s(const Recipe& recipe, int streams) {
  if (recipe.net && recipe.net->expected_rate) return recipe.net->expected_rate->bits_per_s / 8;
  return std::min(streams * assumed_stream_rate.bits_per_s, most_tcp_bits_per_s) / 8;
}

double most_net_bytes(const Setup& setup) {
  const Hosts hosts = setup.placements.hosts();
  const net::NetPlan plan(hosts, setup.recipe.net.value(), fleet::inside_lab());
  double bytes = 0;
  const auto add = [&](const net::NetSteps& steps) {
    for (const net::NetStep& step : steps) {
      const auto& spec = step.batch.spec;
      const auto crossing = std::ranges::count_if(step.batch.directions, [&](const auto& way) {
        return hosts[way.from].zone != hosts[way.to].zone;
      });
      if (spec.streams == 0) continue;
      bytes += static_cast<double>(crossing) * (spec.duration_s + usual_stream_warm_up_s) *
               sender_bytes_per_s(setup.recipe, spec.streams);
    }
  };
  add(plan.opening());
  const std::size_t alone = plan.pairs_alone_in(plan.budget() / plan.rounds());
  for (int round = 0; round < plan.rounds(); ++round) add(plan.round(round, alone));
  add(plan.closing());
  return bytes;
}

double most_sweep_bytes(const Recipe& recipe, const Placement& side) {
  const auto zones = static_cast<double>(zones_of(side.hosts).size());
  if (zones < 2 || !recipe.collectives) return 0;
  const collective::SweepSpec& spec = recipe.collectives->spec;
  const double bytes_per_s =
      static_cast<double>(side.hosts.size()) * sender_bytes_per_s(recipe, 16);
  double bytes = 0;
  const auto add_row = [&](Operation collective, std::uint64_t size_bytes) {
    // A ring leaves each zone once; in an all-to-all every rank sends to the other zones.
    const double times =
        collective == Operation::all_to_all ? total_slots(side.hosts) * (1 - 1 / zones) : 2 * zones;
    const double call = times * static_cast<double>(size_bytes);
    bytes +=
        call + std::min(call * spec.iterations, call + spec.time_per_size.count() * bytes_per_s);
  };
  for (const Operation collective : spec.collectives) {
    for (const std::uint64_t size_bytes : spec.sizes_bytes) add_row(collective, size_bytes);
  }
  for (const collective::SizedCall& call : spec.job_calls)
    add_row(call.collective, call.size_bytes);
  return bytes;
}

}  // namespace

double most_probe_bytes(const Setup& setup, const std::string& stage) {
  if (stage == "net") return most_net_bytes(setup);
  // The storage stage sweeps again, with its traffic on.
  if (stage != "collectives" && stage != "storage") return 0;
  double bytes = 0;
  for (const Placement& side : setup.placements.sides())
    bytes += most_sweep_bytes(setup.recipe, side);
  return bytes;
}

}  // namespace shakedown::pilot

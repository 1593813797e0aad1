#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "core/json.h"
#include "core/text.h"
#include "job/transport_gate.h"
#include "records/nccl_log.h"
#include "supervise/moves.h"

namespace shakedown::supervise {
namespace {

bool may_share_zone(const Host& one, const Host& other) {
  return !one.zone || !other.zone || one.zone == other.zone;
}

bool is_outside_the_jobs_zone(const State& state, const Host& one) {
  return !std::ranges::all_of(state.hosts,
                              [&](const Host& host) { return may_share_zone(one, host); });
}

// The job's network, expected or seen, if it keeps the job within one zone.
std::optional<std::string> zone_bound_transport(const State& state, const Assignment& assignment) {
  const Hosts& hosts = state.hosts;
  const auto is_outside = [&](const Host& host) { return is_outside_the_jobs_zone(state, host); };
  if (hosts.size() < 2 || std::ranges::any_of(hosts, is_outside)) return std::nullopt;
  if (state.transport && !transport::is_tcp(*state.transport)) return state.transport;
  if (job::job_declares_tcp(assignment.job, assignment.placement)) return std::nullopt;
  const std::optional<std::string>& expected = assignment.job.transport.expect;
  if (expected) return transport::is_tcp(*expected) ? std::nullopt : expected;
  const Environment& env = assignment.placement.env;
  const bool asks_for_efa = env.contains("FI_PROVIDER") && env.at("FI_PROVIDER") == transport::efa;
  return asks_for_efa ? std::optional<std::string>(transport::efa) : std::nullopt;
}

// Lower is better. Among equals the topology decides.
auto spare_preference(const State& state, const Options& options, const Host& spare,
                      const Host& lost) {
  const auto reservation = [&](const Host& host) {
    return options.reservations.contains(host.name) ? options.reservations.at(host.name) : "";
  };
  const bool has_failed = std::ranges::any_of(
      state.strikes, [&](const auto& kind) { return kind.second.contains(spare.name); });
  return std::tuple{has_failed, spare.zone != lost.zone, reservation(spare) != reservation(lost)};
}

// No other rank moves, unless a tensor group has to leave its fast domain.
Hosts order_with_nearest(const State& state, const Assignment& assignment, const Hosts& candidates,
                         const Host& lost) {
  std::map<std::string, SitedHost> sites;
  for (const SitedHost& site : assignment.topology.hosts) sites[site.name] = site;
  std::map<std::string, Host> by_name;
  Topology topology;
  for (const Hosts* hosts : {&state.hosts, &candidates}) {
    for (const Host& host : *hosts) {
      const SitedHost& site = sites[host.name];
      topology.hosts.push_back({.name = host.name,
                                .zone = host.zone,
                                .path = site.path,
                                .fast_domain = site.fast_domain});
      by_name[host.name] = host;
    }
  }
  Hosts order = state.hosts;
  try {
    const auto placed =
        topology::replace_host(topology, assignment.layout, names_of(state.hosts), lost.name);
    for (std::size_t i = 0; i < order.size(); ++i) order[i] = by_name.at(placed.order.at(i));
  } catch (const Error&) {
    // The layout does not fit these hosts, as after shrinking. Any spare is better than none.
    order.at(state.position_of(lost.name)) = candidates.front();
  }
  for (std::size_t i = 0; i < order.size(); ++i) order[i].slots = state.hosts[i].slots;
  return order;
}

// Pauses while a spare that could be the best is still untested.
std::optional<Move> take_a_spare(const State& state, const Assignment& assignment,
                                 const SpareView& spares, const Host& lost, bool in_zone) {
  const auto fitness = [&](const Host& host) {
    return spares.fitness.contains(host.name) ? spares.fitness.at(host.name) : Fitness::untested;
  };
  const auto preference = [&](const Host& host) {
    return spare_preference(state, assignment.options, host, lost);
  };
  Hosts candidates = state.spares;
  const bool is_bound = zone_bound_transport(state, assignment).has_value();
  std::erase_if(candidates, [&](const Host& spare) {
    return (is_bound && is_outside_the_jobs_zone(state, spare)) ||
           may_share_zone(spare, lost) != in_zone || spare.slots < lost.slots ||
           fitness(spare) == Fitness::unfit;
  });
  if (candidates.empty()) return std::nullopt;
  const auto best = preference(std::ranges::min(candidates, {}, preference));
  std::erase_if(candidates, [&](const Host& spare) { return preference(spare) != best; });
  const Hosts order = order_with_nearest(state, assignment, candidates, lost);
  for (const Host& host : order) {
    if (!has_host(state.hosts, host.name) && fitness(host) == Fitness::untested) return Move{};
  }
  const Host& spare = order.at(state.position_of(lost.name));
  JournalEvent event{.event = EventKind::replaced,
                     .text = fmt::format("{} takes the place of {}", spare.name, lost.name),
                     .host = lost.name,
                     .new_host = spare.name,
                     .hosts = order};
  event.details["in_zone"] = spare.zone && lost.zone ? Json(in_zone) : Json();
  if (!in_zone) {
    event.text += fmt::format(
        ", but is in zone {}, not {}: steps may be slower, and traffic between zones is billed",
        spare.zone.value_or(""), lost.zone.value_or(""));
  }
  return Move{Move::Kind::replace, {event}};
}

std::optional<Move> shrink_without(const State& state, const Options& options, const Host& lost) {
  Hosts hosts = state.hosts;
  std::erase_if(hosts, [&](const Host& host) { return host == lost || state.is_out(host.name); });
  const auto is_valid = [&](int size) {
    return options.sizes.empty() ? size % options.host_multiple == 0
                                 : std::ranges::count(options.sizes, size) > 0;
  };
  while (!hosts.empty() && !is_valid(static_cast<int>(hosts.size()))) hosts.pop_back();
  if (hosts.empty()) return std::nullopt;
  return Move{Move::Kind::record,
              {{.event = EventKind::shrunk,
                .text = fmt::format("no spare for {}: the job goes on with {} instead of {}",
                                    lost.name, counted(hosts.size(), "host"), state.hosts.size()),
                .host = lost.name,
                .hosts = hosts}}};
}

std::optional<Move> make_do(const State& state, const Assignment& assignment,
                            const SpareView& spares, const Host& lost, NoSpare way) {
  if (way == NoSpare::other_zone) return take_a_spare(state, assignment, spares, lost, false);
  if (way == NoSpare::shrink) return shrink_without(state, assignment.options, lost);
  return std::nullopt;
}

Move wait_for_spare(const State& state, const Host& lost) {
  if (state.waiting_since_s) return {};
  return {Move::Kind::record,
          {{.event = EventKind::waiting,
            .text = "waiting for a spare to take the place of " + lost.name,
            .host = lost.name}}};
}

}  // namespace

Move fill_vacancy(const State& state, const Assignment& assignment, const SpareView& spares,
                  const Host& lost, double now_s) {
  if (const auto move = take_a_spare(state, assignment, spares, lost, true)) return *move;
  if (state.is_benched(lost.name)) {
    return {Move::Kind::record,
            {{.event = EventKind::cleared,
              .text = lost.name + " stays in the job, for want of a spare",
              .host = lost.name}}};
  }
  const Options& options = assignment.options;
  const Seconds waited{now_s - state.waiting_since_s.value_or(now_s)};
  for (const NoSpare way : options.without_spare) {
    if (way == NoSpare::stop) break;
    if (way == NoSpare::wait && (!options.wait_limit || waited < *options.wait_limit)) {
      return wait_for_spare(state, lost);
    }
    if (const auto move = make_do(state, assignment, spares, lost, way)) return *move;
  }
  if (spares.one_is_coming) return wait_for_spare(state, lost);
  std::string text = "no fit spare can take the place of " + lost.name;
  const std::optional<std::string> network = zone_bound_transport(state, assignment);
  if (network && std::ranges::any_of(state.spares, [&](const Host& spare) {
        return is_outside_the_jobs_zone(state, spare);
      })) {
    text += fmt::format("; the job runs on {}, which does not reach another zone", *network);
  }
  return {
      Move::Kind::record,
      {ended_event(Ending::no_spare, text,
                   fmt::format("give the same command again with more --spares, with "
                               "--no-spare wait or shrink, or with --clear {} once it is mended",
                               lost.name))}};
}

std::optional<Move> stand_in_for(const State& state, const Assignment& assignment,
                                 const SpareView& spares, const Host& suspect) {
  if (auto move = take_a_spare(state, assignment, spares, suspect, true)) return move;
  // A worse placement is worth trying only once the job is stuck.
  if (state.restarts_without_progress == 0) return std::nullopt;
  for (const NoSpare way : assignment.options.without_spare) {
    if (way == NoSpare::stop) break;
    if (auto move = make_do(state, assignment, spares, suspect, way)) return move;
  }
  return std::nullopt;
}

}  // namespace shakedown::supervise

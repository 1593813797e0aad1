#include "supervise/spare_pool.h"

#include <fmt/format.h>

#include "checkpoints/host/tools.h"
#include "core/text.h"
#include "fleet/launcher.h"
#include "formats/hosts_file.h"
#include "formats/prefixed_document.h"
#include "supervise/health.h"

namespace shakedown::supervise {
namespace {

using checkpoints::has_result;

// While the job waits for a spare.
constexpr Seconds eager_retest{5};
constexpr Seconds reorder_interval{60};

JournalEvent acquired_event(const Hosts& hosts, const std::string& source) {
  return {.event = EventKind::acquired,
          .text = fmt::format("new from {}: {}", source, list_briefly(names_of(hosts))),
          .hosts = hosts};
}

}  // namespace

SparePool::SparePool(fleet::Fleet& fleet, const Assignment& assignment, Announcer& announcer)
    : fleet_(fleet),
      assignment_(assignment),
      announcer_(announcer),
      provider_(make_provider(assignment.options.provider, assignment.launcher.pods)) {}

JournalEvents SparePool::poll(const State& state) {
  JournalEvents events;
  const bool is_needed = state.waiting_since_s.has_value();
  for (const Host& host : state.spares) {
    look_after(host, spares_[host.name], is_needed || booting_.contains(host.name), events);
  }
  has_new_peers_ = false;
  for (const Cordon& cordon : state.cordons) {
    if (!is_needed || !cordon.was_lost) continue;
    const std::string& name = cordon.host.name;
    JournalEvents unreported;
    look_after(cordon.host, spares_[name], true, unreported);
    if (spares_[name].fitness != Fitness::fit) continue;
    events.push_back(
        {.event = EventKind::cleared, .text = name + " is back, and tests healthy", .host = name});
  }
  // Whatever it was as a spare, it will need a new test to be one again.
  std::erase_if(spares_, [&](const auto& entry) {
    const bool is_testing = entry.second.test.valid() && !has_result(entry.second.test);
    return !has_host(state.spares, entry.first) && !is_testing &&
           !(is_needed && state.is_cordoned(entry.first));
  });
  deal_with_provider(state, events);
  if (is_needed) reread_spares_file(state, events);
  return events;
}

void SparePool::look_after(const Host& host, Spare& spare, bool is_needed, JournalEvents& events) {
  const std::string& name = host.name;
  if (spare.test.valid()) {
    if (!has_result(spare.test)) return;
    spare.output = spare.test.get().at(0);
    return judge(name, spare, events);
  }
  const bool is_ready = fleet_.is_ready(name);
  if (spare.is_connecting && !is_ready) {
    if (const auto loss = fleet_.loss(name)) settle(name, spare, loss->what(), events);
    return;
  }
  if (spare.fitness == Fitness::fit && is_ready && has_new_peers_) judge(name, spare, events);
  const Seconds since_test = assignment_.options.retest_every - spare.next_test.left();
  const bool is_due = spare.next_test.passed() || (spare.fitness == Fitness::fit && !is_ready) ||
                      (spare.fitness == Fitness::unfit && is_needed && since_test > eager_retest);
  if (!is_due && !spare.is_connecting) return;
  if (spare.fitness == Fitness::fit) spare.fitness = Fitness::untested;
  if (!is_ready && !has_met(name, spare)) return;
  spare.is_connecting = !is_ready;
  if (!is_ready) {
    return fleet_.connect(name,
                          2 * assignment_.options.silence_limit + assignment_.launcher.start_limit);
  }
  spare.test = std::async(std::launch::async, [this, host] {
    return examine_hosts(fleet_, {host}, assignment_.preflight);
  });
}

// Before each try to reach a new instance, ssh gets one chance to learn its key.
bool SparePool::has_met(const std::string& name, Spare& spare) {
  if (!booting_.contains(name) || assignment_.options.provider.kind != ProviderKind::ec2)
    return true;
  if (!spare.first_contact.valid()) {
    spare.first_contact =
        std::async(std::launch::async, fleet::learn_host_key, assignment_.launcher, name);
  }
  if (!has_result(spare.first_contact)) return false;
  spare.first_contact = {};
  return true;
}

void SparePool::judge(const std::string& name, Spare& spare, JournalEvents& events) {
  if (!spare.output) return;
  // A few are enough for a majority.
  constexpr std::size_t most_peers = 8;
  std::vector<HostOutput> group = {*spare.output};
  for (const HostOutput& peer : peers_) {
    if (peer.host.name != name && group.size() <= most_peers) group.push_back(peer);
  }
  const auto unfit = unfit_hosts(group, assignment_.preflight);
  warn_of_unmade_checks(*spare.output, assignment_.preflight, announcer_);
  settle(name, spare, unfit.contains(name) ? std::optional(unfit.at(name)) : std::nullopt, events);
}

void SparePool::settle(const std::string& name, Spare& spare,
                       const std::optional<std::string>& fault, JournalEvents& events) {
  spare.is_connecting = false;
  spare.fitness = fault ? Fitness::unfit : Fitness::fit;
  spare.next_test = os::Deadline{assignment_.options.retest_every};
  if (fleet_.is_ready(name)) booting_.erase(name);
  if (booting_.contains(name) || std::exchange(spare.reported, spare.fitness) == spare.fitness) {
    return;
  }
  events.push_back({.event = EventKind::tested,
                    .text = fault ? fmt::format("the spare {} is unfit: {}", name, *fault)
                                  : fmt::format("the spare {} failed no test", name),
                    .cause = name_of(fault ? HealthState::fail : HealthState::pass),
                    .host = name});
}

std::optional<Host> SparePool::order_for(const Host& lost, bool is_first_order) {
  const ProviderOptions& options = assignment_.options.provider;
  if (options.terminate_replaced && is_first_order) provider_->terminate(lost);
  std::optional<Host> host = provider_->replace(lost);
  if (host && options.kind == ProviderKind::ec2 && options.replace.empty()) {
    fleet::forget_host_key(assignment_.launcher, host->name);
  }
  return host;
}

void SparePool::deal_with_provider(const State& state, JournalEvents& events) {
  const ProviderOptions& options = assignment_.options.provider;
  for (const Cordon& cordon : state.cordons) {
    const std::string& name = cordon.host.name;
    if (!cordons_.contains(name)) {
      cordons_[name] = std::async(
          std::launch::async, [this, cordon] { provider_->cordon(cordon.host, cordon.reason); });
    }
    // Hosts cost money, so one is ordered only for a place that no spare can fill.
    const bool is_due = !orders_.contains(name) || (!orders_[name].valid() && next_order_.passed());
    if (is_due && state.waiting_since_s && has_host(state.hosts, name) && booting_.empty() &&
        provider_->can_replace()) {
      next_order_ = os::Deadline{reorder_interval};
      const bool is_first = !orders_.contains(name);
      if (options.terminate_replaced) making_room_.emplace(name, os::Deadline{options.limit});
      orders_[name] =
          std::async(std::launch::async, &SparePool::order_for, this, cordon.host, is_first);
    }
  }
  std::erase_if(booting_, [](const auto& entry) { return entry.second.passed(); });
  try {
    for (auto& [name, cordon] : cordons_) {
      if (has_result(cordon)) cordon.get();
    }
    for (auto& [name, order] : orders_) {
      const std::optional<Host> host = has_result(order) ? order.get() : std::nullopt;
      if (!host) continue;
      booting_.emplace(host->name, os::Deadline{options.limit});
      making_room_.erase(name);
      events.push_back(acquired_event({*host}, provider_->name()));
      if (options.kind != ProviderKind::ec2 || options.terminate_replaced) continue;
      announcer_.warn(
          fmt::format("{} is replaced by {}, and is billed until it is terminated; its tag is "
                      "shakedown:cordoned",
                      name, host->name));
    }
  } catch (const Error& error) {
    announcer_.warn(error);
  }
}

void SparePool::reread_spares_file(const State& state, JournalEvents& events) {
  if (!assignment_.spares_file || !next_reading_.passed()) return;
  next_reading_ = os::Deadline{Seconds{1}};
  try {
    Hosts hosts = read_spares_file(*assignment_.spares_file);
    std::erase_if(hosts, [&](const Host& host) {
      return has_host(state.hosts, host.name) || has_host(state.spares, host.name) ||
             state.is_out(host.name);
    });
    if (!hosts.empty()) events.push_back(acquired_event(hosts, *assignment_.spares_file));
  } catch (const Error& error) {
    announcer_.warn(fmt::format("{}: {}", to_string(error.where), error.what()));
  }
}

SpareView SparePool::view(const State& state) const {
  SpareView view{.one_is_coming = !booting_.empty()};
  for (const auto& [name, spare] : spares_) view.fitness[name] = spare.fitness;
  for (const Host& host : state.hosts) {
    if (!state.is_cordoned(host.name) || !provider_->can_replace()) continue;
    const auto order = orders_.find(host.name);
    const auto room = making_room_.find(host.name);
    view.one_is_coming = view.one_is_coming || order == orders_.end() || order->second.valid() ||
                         (room != making_room_.end() && !room->second.passed());
  }
  return view;
}

void SparePool::compare_with(std::vector<HostOutput> peers) {
  peers_ = std::move(peers);
  has_new_peers_ = true;
}

JournalEvents SparePool::reject(const std::string& host, const std::string& reason) {
  JournalEvents events;
  settle(host, spares_[host], reason, events);
  return events;
}

void SparePool::finish(const State& state) {
  JournalEvents unreported;
  deal_with_provider(state, unreported);
  for (auto& [name, cordon] : cordons_) {
    if (cordon.valid()) cordon.wait();
    deal_with_provider(state, unreported);
  }
}

Hosts read_spares_file(const std::string& path) {
  TextSource source = formats::open_document(path);
  if (source.head().size() < 4096 && std::ranges::all_of(split(source.head(), '\n'), [](auto line) {
        return trim(line).empty() || trim(line).starts_with('#');
      })) {
    return {};
  }
  Hosts hosts;
  for (const auto& listed : formats::read_listed_hosts(source)) hosts.push_back(listed.host);
  return hosts;
}

}  // namespace shakedown::supervise

#include "launch/fleet_state.h"

#include <fmt/format.h>

#include "core/secrets.h"
#include "core/text.h"
#include "launch/bootstrap.h"

namespace shakedown::launch {

Error lost_host_error(const std::string& host, const std::string& why) {
  return could_not_run(fmt::format("host {} {}", host, why),
                       fmt::format("check that {} is up and that the launcher can run a command "
                                   "there without a prompt, or leave it out",
                                   host));
}

Fleet::State::State(Launcher its_launcher, const FleetOptions& its_options)
    : launcher(std::move(its_launcher)),
      options(its_options),
      bootstrap(bootstrap_command(launcher.prelude)) {}

Fleet::State::~State() {
  {
    const Lock lock{mutex};
    closing = true;
  }
  doorbell.ring();
  if (pump.joinable()) pump.join();
  for (auto& [host, connection] : connections) connection.hang_up();
  const os::Deadline deadline{teardown_limit};
  for (auto& [host, connection] : connections) connection.wait_for_exit(deadline);
}

void Fleet::State::connect(const std::string& host, std::optional<Seconds> start_limit) {
  if (connections.contains(host)) {
    if (!connections.at(host).loss()) return;
    retired.push_back(connections.extract(host));
    std::erase_if(events, [&](const Event& event) {
      return event.host == host && std::holds_alternative<HostLost>(event.what);
    });
  }
  const Seconds limit = start_limit.value_or(std::max(options.start_limit, launcher.start_limit));
  connections.try_emplace(host, launcher.command_on(host, bootstrap), limit, options.silence_limit)
      .first->second.set_lease(lease);
  doorbell.ring();
}

void Fleet::State::run_pump() {
  Lock lock{mutex};
  while (!closing) {
    open_more_connections();
    // More may be added during the poll, but only lost ones are taken away.
    std::vector<std::pair<const std::string, Connection>*> live;
    std::vector<pollfd> watched;
    for (auto& entry : connections) {
      if (entry.second.loss()) continue;
      live.push_back(&entry);
      for (const pollfd& stream : entry.second.streams()) watched.push_back(stream);
    }
    watched.push_back({doorbell.fd(), POLLIN, 0});
    lock.unlock();
    ::poll(watched.data(), watched.size(), 250);
    doorbell.reset();
    lock.lock();
    const pollfd* polled = watched.data();
    for (auto* entry : live) {
      auto& [host, connection] = *entry;
      const bool was_lost = connection.loss().has_value();
      for (Json& message : connection.exchange({polled[0], polled[1], polled[2]})) {
        file_message(host, std::move(message));
      }
      if (!was_lost && connection.loss()) announce_loss(host);
      polled += std::tuple_size_v<Connection::Streams>;
    }
    changed.notify_all();
  }
}

void Fleet::State::open_more_connections() {
  auto starting = std::ranges::count_if(
      connections, [](const auto& entry) { return entry.second.is_starting(); });
  for (auto& [host, connection] : connections) {
    if (connection.is_opened() || starting++ >= launcher.most_starting_at_once) continue;
    connection.open();
    if (connection.loss()) changed.notify_all();
  }
}

void Fleet::State::file_message(const std::string& host, Json message) {
  const std::uint64_t id = message.at("id");
  if (message.at("event") == "line") {
    events.push_back({host, OutputLine{id, message.at("at_s"), message.at("stderr"),
                                       own_secrets::clean_of_values(message.at("text"))}});
  } else if (message.at("event") == "end") {
    running.erase(id);
    events.push_back({host, ProcessEnd{id, message.at("at_s"), message.at("status")}});
  } else if (requests.contains(id)) {
    // The agent knows its host's secrets, but not ours.
    if (const Json::json_pointer said{"/value/text"}; message.contains(said)) {
      message[said] = own_secrets::clean_of_values(message[said]);
    }
    replies[id] = std::move(message);
  }
}

void Fleet::State::announce_loss(const std::string& host) {
  std::erase_if(running, [&](const auto& entry) { return entry.second == host; });
  events.push_back({host, HostLost{lost_host_error(host, *connections.at(host).loss()).what()}});
}

void Fleet::State::send(const std::string& host, const Json& order) {
  connections.at(host).send(order);
  doorbell.ring();
}

void Fleet::State::refuse_lost_hosts(const Hosts& hosts) const {
  std::vector<std::string> lost = names_of(hosts);
  std::erase_if(lost, [&](const std::string& host) { return !connections.at(host).loss(); });
  if (lost.empty()) return;
  std::string why = *connections.at(lost[0]).loss();
  if (lost.size() > 1) why += "; also failed: " + list_briefly({lost.begin() + 1, lost.end()});
  throw lost_host_error(lost[0], why);
}

}  // namespace shakedown::launch

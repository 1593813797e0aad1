#include "fleet/fleet_state.h"

#include <fmt/format.h>

#include <cerrno>

#include "core/secrets.h"
#include "fleet/bootstrap.h"
#include "fleet/kubernetes/pods.h"
#include "os/random_token.h"

namespace shakedown::fleet {
namespace {

// Several turns of the pump.
constexpr Seconds shortest_own_pause{1.5};
// After an outage, for the launchers to be tried again.
constexpr Seconds redial_allowance{5};
constexpr Seconds absence_worth_news{3};
constexpr Seconds pause_worth_news{5};
constexpr std::size_t most_news = 1000;
constexpr int doorbell_number = -1;
constexpr int idle_round_ms = 100;
// A round visits every host. One after each message would cost the square of their number.
constexpr Seconds rest_per_host{50e-6};
constexpr Seconds longest_rest{0.05};

// Hosts may share a machine, and a socket's name is short. FNV-1a.
std::string agent_name(const std::string& fleet, const std::string& host) {
  std::uint64_t hash = 14695981039346656037U;
  for (const char c : fleet + "/" + host) {
    hash = (hash ^ static_cast<unsigned char>(c)) * 1099511628211U;
  }
  return fmt::format("{:016x}", hash);
}

Loss loss_of_pod(const kubernetes::PodFault& fault, LossKind if_the_nodes) {
  return {.why = fault.why,
          .kind = fault.is_the_nodes ? if_the_nodes : LossKind::ours,
          .is_our_setup = !fault.is_the_nodes,
          .cure = fault.next_step};
}

}  // namespace

Error lost_host_error(const std::string& host, const Loss& loss) {
  const std::string usual_cure = fmt::format(
      "check that {} is up and that the launcher can run a command there without a prompt, or "
      "leave it out",
      host);
  return could_not_run(fmt::format("host {} {}", host, loss.why),
                       loss.cure.empty() ? usual_cure : loss.cure);
}

Fleet::State::State(Launcher its_launcher, FleetOptions its_options)
    : launcher(std::move(its_launcher)), options(std::move(its_options)) {
  poller.watch_input(doorbell.fd(), doorbell_number);
  if (options.name.empty()) options.name = os::random_token(16);
  if (!launcher.takes_agent_along) last_words.emplace("\n{\"op\":\"bye\"}\n");
}

Fleet::State::~State() {
  {
    const Lock lock{mutex};
    closing = true;
  }
  doorbell.ring();
  if (pump.joinable()) pump.join();
  last_words.reset();
  std::vector<Connection*> open;
  for (auto& [host, connection] : connections) {
    // A job that nobody has decided on is left as it was found.
    if (may_adopt && connection.greeting() && !connection.greeting()->job.empty()) continue;
    connection.hang_up();
    open.push_back(&connection);
  }
  for (const os::Deadline deadline{teardown_limit}; !open.empty() && !deadline.passed();) {
    std::erase_if(open, [](Connection* connection) { return !connection->is_hanging_up(); });
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
}

void Fleet::State::run_pump() {
  Lock lock{mutex};
  os::Deadline earliest_round{Seconds{0}};
  for (bool wants_round = true; !closing;) {
    // Three pipes to each launcher, and the bell.
    const std::size_t descriptors = 3 * numbered_hosts.size() + 1;
    lock.unlock();
    const std::vector<int> ready =
        poller.wait(wants_round ? earliest_round.left_ms() : idle_round_ms, descriptors);
    doorbell.reset();
    lock.lock();
    notice_own_pause();
    for (const int number : ready) {
      if (number != doorbell_number) hear(numbered_hosts.at(number));
    }
    wants_round = !earliest_round.passed();
    if (wants_round) continue;
    make_round();
    earliest_round = os::Deadline{std::min(rest_per_host * connections.size(), longest_rest)};
  }
}

void Fleet::State::hear(const std::string& host) {
  Connection& connection = connections.at(host);
  if (connection.loss()) return;
  std::vector<Json> messages = connection.exchange();
  for (Json& message : messages) file_message(host, connection, std::move(message));
  if (connection.loss()) announce_loss(host);
  if (!messages.empty()) changed.notify_all();
}

void Fleet::State::make_round() {
  notice_own_pause();
  for (auto& [host, connection] : connections) {
    if (connection.loss()) continue;
    connection.judge_silence(options.silence_limit);
    if (connection.loss()) announce_loss(host);
  }
  if (const std::optional<std::string> warning = job.tend()) news.push_back(*warning);
  notice_own_pause();
  judge_absences();
  dial_more();
  changed.notify_all();
}

void Fleet::State::dial_more() {
  auto dialling = std::ranges::count_if(
      connections, [](const auto& entry) { return entry.second.is_dialling(); });
  // Those that have waited longest go first, so that some that never answer hold up no others.
  std::vector<Connections::value_type*> waiting;
  for (auto& entry : connections) {
    if (entry.second.wants_dial() && has_pod_to_dial(entry.first, entry.second))
      waiting.push_back(&entry);
  }
  std::ranges::stable_sort(waiting, {}, [](auto* entry) { return entry->second.dialled_at(); });
  for (auto* entry : waiting) {
    if (dialling++ < launcher.most_starting_at_once) dial(entry->first, entry->second);
  }
}

bool Fleet::State::has_pod_to_dial(const std::string& host, Connection& connection) {
  if (!launcher.pods || connection.greeting()) return true;
  if (launcher.pods->is_starting(host)) return false;
  const std::optional<kubernetes::PodFault> fault = launcher.pods->fault(host);
  if (!fault) return true;
  const Loss loss = loss_of_pod(*fault, LossKind::unexplained);
  connection.give_up(loss);
  // Where no pod at all runs, there is nothing to go on with, and no host to blame.
  if (std::ranges::all_of(connections, [&](const auto& entry) {
        return !entry.second.greeting() && entry.second.loss() && launcher.pods->fault(entry.first);
      })) {
    own_shortage = lost_host_error(host, loss);
  }
  return false;
}

void Fleet::State::dial(const std::string& host, Connection& connection) {
  const std::optional<agent::Greeting>& known = connection.greeting();
  try {
    const std::string name = launcher.takes_agent_along ? "" : agent_name(options.name, host);
    const std::vector<std::string> command = launcher.command_on(
        host, bootstrap_command(launcher.prelude, name, known ? known->facts.executable : ""));
    const os::Descriptor& input = connection.dial(command, poller, host_numbers.at(host));
    if (last_words) last_words->tell(host_numbers.at(host), input);
  } catch (const std::exception& error) {
    const bool is_shortage =
        errno == EMFILE || errno == ENFILE || errno == EAGAIN || errno == ENOMEM;
    if (known) return;
    if (is_shortage) {
      own_shortage = could_not_run(
          fmt::format("this machine could not start the launcher: {}", error.what()),
          "raise its limits on open files (ulimit -n) and processes (ulimit -u), or free memory");
    }
    connection.give_up({.why = fmt::format("cannot be reached: {}", error.what()),
                        .kind = is_shortage ? LossKind::ours : LossKind::unexplained,
                        .is_our_setup = true});
    changed.notify_all();
  }
}

void Fleet::State::notice_own_pause() {
  const Seconds now = os::steady_now();
  const Seconds pause = now - std::exchange(turned_at, now);
  if (pause < shortest_own_pause) return;
  if (pause > pause_worth_news)
    news.push_back("shakedown was paused for " + format_duration(pause));
  paused_at = now;
  for (auto& [host, connection] : connections) connection.excuse();
}

bool Fleet::State::was_just_paused() const {
  const Seconds now = os::steady_now();
  return now - turned_at >= shortest_own_pause || now - paused_at < shortest_own_pause;
}

void Fleet::State::judge_absences() {
  const Seconds now = os::steady_now();
  const auto count = [&](bool (Connection::*is)() const) {
    return std::ranges::count_if(connections, [&](auto& entry) { return (entry.second.*is)(); });
  };
  const auto away = count(&Connection::is_away);
  const bool is_outage = away > 0 && away == count(&Connection::is_ready);
  if (is_outage) outage_at = now;
  if (is_outage || job.misses_output()) deaf_at = now;
  for (auto& [host, connection] : connections) {
    const Seconds silence = now - std::max(connection.heard_at(), paused_at);
    if (!connection.is_away()) {
      if (absent.erase(host) > 0 && !connection.loss()) news.push_back(host + " answers again");
      continue;
    }
    away_at[host] = now;
    if (silence > absence_worth_news && job.runs_on(host) && absent.insert(host).second) {
      news.push_back(fmt::format("{} does not answer; connecting again", host));
    }
    const auto [patience, kind] = job.patience_with(host);
    // Somebody may have deleted the pod, which looks like the host's death.
    const bool pod_is_seen = !launcher.pods || launcher.pods->has_looked_since(
                                                   connection.seems_dead_since().value_or(now));
    if (!pod_is_seen && silence < options.silence_limit) continue;
    // What ended may have been a part of the launcher. A true death breaks the ring at once.
    if (const std::optional<Seconds> since = connection.seems_dead_since()) {
      if (kind != LossKind::ours) {
        connection.give_up_for_dead();
        announce_loss(host);
        continue;
      }
      if (now - *since > absence_worth_news) connection.disbelieve_death();
    }
    if (silence < options.silence_limit) continue;
    // The others are back, and it may be next.
    const Seconds since_outage = now - outage_at - redial_allowance;
    const Seconds limit = std::max(patience, options.silence_limit);
    if (silence < patience || (silence < options.outage_limit && since_outage < limit)) continue;
    connection.give_up_waiting(is_outage && options.outage_limit > Seconds{0} ? LossKind::ours
                                                                              : kind);
    announce_loss(host);
  }
  if (news.size() > most_news) news.erase(news.begin(), news.end() - most_news);
}

void Fleet::State::file_message(const std::string& host, Connection& connection, Json message) {
  const std::uint64_t id = message.at("id");
  WaitingEvent waiting{{host}, &connection, message.at("n"), message.at("bytes")};
  if (message.at("event") == "line") {
    const double at_s = message.at("at_s");
    const auto saved = saved_until_s.find(host);
    if (saved != saved_until_s.end() && at_s < saved->second + agent::least_line_gap_s / 3) {
      connection.confirm_output(waiting.number, waiting.bytes);
      return;
    }
    waiting.event.what = OutputLine{id, at_s, message.at("stderr"),
                                    own_secrets::clean_of_values(message.at("text"))};
    events.push_back(std::move(waiting));
  } else if (message.at("event") == "end") {
    running.erase(id);
    waiting.event.what = ProcessEnd{id, message.at("at_s"), message.at("status")};
    events.push_back(std::move(waiting));
  } else if (requests.contains(id)) {
    // The agent knows its host's secrets, but not ours.
    if (const Json::json_pointer said{"/value/text"}; message.contains(said)) {
      message[said] = own_secrets::clean_of_values(message[said]);
    }
    replies[id] = std::move(message);
  }
}

Event Fleet::State::take_event() {
  WaitingEvent waiting = std::move(events.front());
  events.pop_front();
  if (waiting.connection != nullptr)
    waiting.connection->confirm_output(waiting.number, waiting.bytes);
  return std::move(waiting.event);
}

void Fleet::State::announce_loss(const std::string& host) {
  std::erase_if(running, [&](const auto& entry) { return entry.second == host; });
  Connection& connection = connections.at(host);
  Loss loss = connection.loss().value_or(Loss{});
  if (const auto fault = launcher.pods ? launcher.pods->fault(host) : std::nullopt) {
    loss = loss_of_pod(*fault, loss.kind);
    connection.give_up(loss);
  }
  events.push_back({{host, HostLost{lost_host_error(host, loss).what()}}});
}

}  // namespace shakedown::fleet

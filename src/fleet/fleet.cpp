#include "fleet/fleet.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <filesystem>

#include "core/json.h"
#include "core/text.h"
#include "fleet/bootstrap.h"
#include "fleet/fleet_state.h"
#include "fleet/kubernetes/pods.h"
#include "fleet/slurm.h"

namespace shakedown::fleet {
namespace {

// For a message to arrive, and for a SIGKILL to take effect.
constexpr Seconds kill_allowance{0.3};
// A shorter wait is a look, and its caller deals with a missing answer.
constexpr Seconds shortest_renewed_wait{5};
constexpr std::size_t most_lines_at_a_stop = 500'000;

}  // namespace

void require_descriptors_for(std::size_t hosts) {
  // Three pipes to each launcher. The rest is for files, and for the commands that we run.
  constexpr std::size_t per_host = 3;
  constexpr std::size_t reserve = 32;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 65536));
  ::setrlimit(RLIMIT_NOFILE, &limit);
  std::error_code ignored;
  const auto open =
      std::distance(std::filesystem::directory_iterator("/proc/self/fd", ignored), {});
  const std::size_t needed = static_cast<std::size_t>(open) + per_host * hosts + reserve;
  if (needed <= limit.rlim_cur || hosts == 0) return;
  throw could_not_run(
      fmt::format("reaching {} takes {} open files, and this machine allows {}",
                  counted(hosts, "host"), needed, limit.rlim_cur),
      fmt::format("raise the limit with `ulimit -n {}`; beyond the hard limit, that takes "
                  "/etc/security/limits.conf or systemd's LimitNOFILE",
                  needed));
}

Fleet::Fleet(const Launcher& launcher, const Hosts& hosts, const FleetOptions& options)
    : state_(std::make_unique<State>(launcher, options)) {
  if (launcher.needs_allocation) require_slurm_allocation();
  require_descriptors_for(hosts.size());
  // Refuses a wrong binary here, where it cannot pass for a fault of each host.
  agent_programs();
  for (const Host& host : hosts) connect(host.name);
  State::Lock lock{state_->mutex};
  state_->pump = std::thread([state = state_.get()] { state->run_pump(); });
  // Each connection has a deadline of its own.
  state_->changed.wait(lock, [&] {
    return std::ranges::all_of(state_->connections, [](const auto& entry) {
      return entry.second.greeting() || entry.second.loss();
    });
  });
  if (state_->own_shortage) throw Error{*state_->own_shortage};
  lock.unlock();
  std::vector<std::string> lost = names_of(hosts);
  std::erase_if(lost, [&](const std::string& host) { return !is_lost(host); });
  if (lost.empty() || options.keep_going) return;
  Loss first = why_lost(lost[0]).value_or(Loss{});
  if (lost.size() > 1)
    first.why += "; also failed: " + list_briefly({lost.begin() + 1, lost.end()});
  throw lost_host_error(lost[0], first);
}

Fleet::~Fleet() = default;

const agent::HostFacts& Fleet::facts(const std::string& host) const {
  const State::Lock lock{state_->mutex};
  const Connection& connection = state_->connections.at(host);
  if (const auto& greeting = connection.greeting()) return greeting->facts;
  throw lost_host_error(host, connection.loss().value_or(Loss{"has not answered yet"}));
}

Host Fleet::addressed(Host host) const {
  if (!host.address && state_->launcher.pods)
    host.address = state_->launcher.pods->address(host.name);
  return host;
}

Hosts Fleet::addressed(Hosts hosts) const {
  for (Host& host : hosts) host = addressed(std::move(host));
  return hosts;
}

std::optional<Loss> Fleet::why_lost(const std::string& host) const {
  const State::Lock lock{state_->mutex};
  return state_->connections.at(host).loss();
}

bool Fleet::is_lost(const std::string& host) const { return why_lost(host).has_value(); }

std::optional<Error> Fleet::loss(const std::string& host) const {
  const std::optional<Loss> loss = why_lost(host);
  return loss ? std::optional(lost_host_error(host, *loss)) : std::nullopt;
}

std::optional<LossKind> Fleet::loss_kind(const std::string& host) const {
  const std::optional<Loss> loss = why_lost(host);
  return loss ? std::optional(loss->kind) : std::nullopt;
}

bool Fleet::fell_silent(const std::string& host) const {
  return why_lost(host).value_or(Loss{}).fell_silent;
}

bool Fleet::is_away(const std::string& host) const {
  const State::Lock lock{state_->mutex};
  return state_->connections.at(host).is_away();
}

bool Fleet::is_deaf() const {
  const State::Lock lock{state_->mutex};
  return state_->was_just_paused() || os::steady_now() - state_->deaf_at < Seconds{1};
}

std::vector<std::string> Fleet::take_news() {
  const State::Lock lock{state_->mutex};
  return std::exchange(state_->news, {});
}

void Fleet::require_own_resources() const {
  const State::Lock lock{state_->mutex};
  if (const auto error = std::exchange(state_->own_shortage, std::nullopt)) throw Error{*error};
}

void Fleet::connect(const std::string& host, std::optional<Seconds> start_limit) {
  const State::Lock lock{state_->mutex};
  Connections& connections = state_->connections;
  const Launcher& launcher = state_->launcher;
  if (connections.contains(host)) {
    if (!connections.at(host).loss()) return;
    state_->retired.push_back(connections.extract(host));
    std::erase_if(state_->events, [&](const State::WaitingEvent& waiting) {
      return waiting.event.host == host && std::holds_alternative<HostLost>(waiting.event.what);
    });
  }
  const bool is_new =
      state_->host_numbers.try_emplace(host, static_cast<int>(connections.size())).second;
  if (is_new) state_->numbered_hosts.push_back(host);
  Seconds limit = start_limit.value_or(std::max(state_->options.start_limit, launcher.start_limit));
  if (is_new) limit = std::max(limit, slurm_prolog_limit(launcher));
  connections.try_emplace(host, limit, launcher.start_limit > Seconds{0});
  if (!state_->may_adopt) state_->job.greet(connections.at(host));
  if (launcher.pods) launcher.pods->ask_for(host);
  state_->doorbell.ring();
}

bool Fleet::is_ready(const std::string& host) const {
  const State::Lock lock{state_->mutex};
  const auto entry = state_->connections.find(host);
  return entry != state_->connections.end() && entry->second.is_ready();
}

void Fleet::succeed(const std::string& name) {
  const State::Lock lock{state_->mutex};
  state_->options.name = name;
  state_->last_words.reset();
  state_->may_adopt = true;
  if (state_->launcher.pods) state_->launcher.pods->outlive_process(name);
}

std::pair<Seconds, Seconds> Fleet::set_limits(Seconds silence, Seconds outage) {
  const State::Lock lock{state_->mutex};
  return {std::exchange(state_->options.silence_limit, silence),
          std::exchange(state_->options.outage_limit, outage)};
}

void Fleet::hold(const JobTerms& terms) { give_terms(terms, nullptr); }

std::string Fleet::inherited_job(const std::string& host) const {
  const State::Lock lock{state_->mutex};
  const std::optional<agent::Greeting>& greeting = state_->connections.at(host).greeting();
  return greeting && state_->may_adopt ? greeting->job : "";
}

void Fleet::adopt(const JobTerms& terms, const std::map<std::string, double>& saved_until_s) {
  give_terms(terms, &saved_until_s);
}

void Fleet::give_terms(JobTerms terms, const std::map<std::string, double>* adopted_until_s) {
  terms.hosts = addressed(terms.hosts);
  terms.witnesses = addressed(terms.witnesses);
  State::Lock lock{state_->mutex};
  state_->saved_until_s.clear();
  if (adopted_until_s != nullptr) {
    state_->saved_until_s = *adopted_until_s;
    for (const Host& host : terms.hosts) {
      const auto greeting =
          state_->connections.at(host.name).greeting().value_or(agent::Greeting{});
      for (const ProcessId process : greeting.processes) {
        state_->adopted[host.name].push_back(process);
        state_->running[process] = host.name;
      }
    }
  }
  state_->may_adopt = false;
  state_->job.hold(terms, state_->options.silence_limit, adopted_until_s != nullptr);
  state_->doorbell.ring();
  // So that the job is safe from its first moment, where that takes no time.
  state_->changed.wait_for(lock, Seconds{1}, [&] { return state_->job.is_settled(); });
}

void Fleet::stop_vouching() {
  const State::Lock lock{state_->mutex};
  state_->job.stop_vouching();
  state_->doorbell.ring();
}

void Fleet::release() { hold({.unattended_limit = state_->options.outage_limit}); }

void Fleet::stop_waiting() {
  const State::Lock lock{state_->mutex};
  for (auto& [host, connection] : state_->connections) {
    if (!connection.is_away()) continue;
    connection.give_up_waiting(LossKind::ours);
    state_->announce_loss(host);
  }
}

Seconds Fleet::lease_left(const std::string& host) const {
  const State::Lock lock{state_->mutex};
  const Connection& connection = state_->connections.at(host);
  const Seconds end =
      connection.ended_at().value_or(state_->job.lease_end(host, connection.heard_at()));
  return std::max(end + kill_allowance - os::steady_now(), Seconds{0});
}

RequestId Fleet::ask(const std::string& host, const std::string& task, const Json& arguments) {
  const State::Lock lock{state_->mutex};
  const RequestId id = ++state_->last_id;
  state_->requests[id] = {host, &state_->connections.at(host)};
  state_->connections.at(host).send(
      {{"op", "task"}, {"id", id}, {"name", task}, {"arguments", arguments}});
  return id;
}

bool Fleet::is_answered(RequestId request) const {
  const State::Lock lock{state_->mutex};
  return state_->replies.contains(request) || state_->requests.at(request).connection->loss();
}

Json Fleet::await(RequestId request, const os::Deadline& deadline) {
  State::Lock lock{state_->mutex};
  const std::string host = state_->requests.at(request).host;
  const Connection& connection = *state_->requests.at(request).connection;
  const auto time_left = [&] {
    if (deadline.span() < shortest_renewed_wait) return deadline.left();
    if (connection.is_away() || state_->was_just_paused()) return deadline.span();
    const Seconds disturbed_at = std::max(state_->paused_at, state_->away_at[host]);
    return std::max(deadline.left(), disturbed_at + deadline.span() - os::steady_now());
  };
  while (!state_->replies.contains(request) && !connection.loss() && time_left() > Seconds{0}) {
    state_->changed.wait_for(lock, std::min(time_left(), Seconds{1}));
  }
  state_->requests.erase(request);
  auto entry = state_->replies.extract(request);
  if (!entry)
    throw lost_host_error(host, connection.loss().value_or(Loss{"did not finish in time"}));
  Json& reply = entry.mapped();
  if (reply.at("event") == "result") return std::move(reply.at("value"));
  throw could_not_run(fmt::format("host {}: {}", host, reply.at("cause").get<std::string>()),
                      reply.at("next_step"));
}

Json Fleet::call(const std::string& host, const std::string& task, const Json& arguments,
                 Seconds limit) {
  return await(ask(host, task, arguments), os::Deadline{limit});
}

ProcessId Fleet::start(const std::string& host, const os::ProcessSpec& spec) {
  const State::Lock lock{state_->mutex};
  if (std::deque<ProcessId>& adopted = state_->adopted[host]; !adopted.empty()) {
    const ProcessId id = adopted.front();
    adopted.pop_front();
    return id;
  }
  const ProcessId id = ++state_->last_id;
  state_->running[id] = host;
  state_->connections.at(host).send({{"op", "start"}, {"id", id}, {"spec", spec}});
  if (state_->connections.at(host).loss()) state_->announce_loss(host);
  return id;
}

std::optional<Event> Fleet::next_event(const os::Deadline& deadline) {
  State::Lock lock{state_->mutex};
  state_->adopted.clear();
  // Checked first, or a process that never stops printing would keep a deadline from passing.
  if (deadline.passed()) return std::nullopt;
  state_->changed.wait_for(lock, std::min(deadline.left(), Seconds{1e9}),
                           [&] { return !state_->events.empty(); });
  return state_->events.empty() ? std::nullopt : std::optional(state_->take_event());
}

std::vector<Event> Fleet::stop(const std::vector<ProcessId>& processes, Seconds grace) {
  State::Lock lock{state_->mutex};
  const auto is_running = [&](ProcessId id) { return state_->running.contains(id); };
  for (const ProcessId id : processes) {
    if (!is_running(id)) continue;
    state_->connections.at(state_->running.at(id))
        .send({{"op", "stop"}, {"id", id}, {"grace_s", grace.count()}});
  }
  const auto is_away = [&](ProcessId id) {
    return is_running(id) && state_->connections.at(state_->running.at(id)).is_away();
  };
  std::vector<Event> events;
  for (os::Deadline deadline{grace + teardown_limit}; std::ranges::any_of(processes, is_running);) {
    // A process's end comes after its output, which may be much.
    const bool is_catching_up = !state_->events.empty() && events.size() < most_lines_at_a_stop;
    if (is_catching_up || state_->was_just_paused() || std::ranges::any_of(processes, is_away)) {
      deadline = os::Deadline{grace + teardown_limit};
    }
    if (deadline.passed()) break;
    while (!state_->events.empty()) events.push_back(state_->take_event());
    state_->changed.wait_for(lock, Seconds{0.1});
  }
  for (const ProcessId id : processes) {
    if (!is_running(id)) continue;
    const std::string host = state_->running.at(id);
    state_->connections.at(host).give_up(
        {"has a process that even SIGKILL does not end", LossKind::died});
    state_->announce_loss(host);
  }
  while (!state_->events.empty()) events.push_back(state_->take_event());
  return events;
}

}  // namespace shakedown::fleet

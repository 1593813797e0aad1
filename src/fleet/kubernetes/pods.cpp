#include "fleet/kubernetes/pods.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "core/text.h"
#include "fleet/kubernetes/own_pods.h"
#include "fleet/kubernetes/pod.h"

namespace shakedown::kubernetes {
namespace {

constexpr Seconds shortest_look_interval{0.4};
// For an API server that has answered before.
constexpr Seconds api_outage_patience{60};
// Most pods run by then, and need no look at their events.
constexpr Seconds events_worth_reading{10};

// What is known of one host's pod.
struct HostPod {
  bool is_starting = true;
  Seconds asked_at = os::steady_now();
  // Since it was asked for.
  bool was_created = false;
  std::string obstacle;
  Seconds obstructed_since{0};
  std::optional<PodFault> fault;
  bool is_excused = false;
  // Of the last one that ran.
  std::string name;
  std::string uid;
  std::string container;
  std::optional<std::string> address;

  void fail(PodFault its_fault) {
    is_starting = false;
    is_excused = !its_fault.is_the_nodes;
    fault = std::move(its_fault);
  }
};

// The pods of one listing, by name and by node.
using PodsByHost = std::map<std::string, const JsonValue*>;

PodsByHost index_pods(const JsonValue& pods) {
  PodsByHost index;
  for (const JsonValue& pod : pods) {
    index[name_of_pod(pod)] = &pod;
    const JsonValue*& on_node = index[text_member(member(pod, "spec"), "nodeName").value_or("")];
    if (on_node == nullptr || !is_running(*on_node)) on_node = &pod;
  }
  return index;
}

std::string uid_of_pod(const JsonValue& pod) {
  return text_member(member(pod, "metadata"), "uid").value_or("");
}

// By pod. Events are a help, so an account that may not read them goes without.
std::map<std::string, std::string> last_failures_of_pods(const Kubectl& kubectl) {
  const os::Finished call =
      kubectl.attempt({"get", "events", "--field-selector=involvedObject.kind=Pod",
                       "--sort-by=.lastTimestamp", "-o", "json"});
  const JsonValue events = JsonValue::parse(call.output, nullptr, false);
  std::map<std::string, std::string> failures;
  for (const JsonValue& event : array_member(events, "items")) {
    const std::string uid = text_member(member(event, "involvedObject"), "uid").value_or("");
    const std::string reason = text_member(event, "reason").value_or("");
    if (reason == "Pulling" || reason == "Pulled" || reason == "Started") failures.erase(uid);
    if (reason.starts_with("Failed") && reason != "FailedScheduling")
      failures[uid] = text_member(event, "message").value_or(reason);
  }
  return failures;
}

}  // namespace

struct Pods::State {
  using Lock = std::unique_lock<std::mutex>;

  State(const Options& options, const std::vector<std::string>& arguments)
      : cluster(options, arguments) {
    if (!options.pods) own.emplace(cluster, std::nullopt);
  }

  bool has_starting(Seconds asked_before) const {
    return std::ranges::any_of(hosts, [&](const auto& entry) {
      return entry.second.is_starting && entry.second.asked_at <= asked_before;
    });
  }

  void watch() {
    Lock lock{mutex};
    while (true) {
      woken.wait(lock, [&] {
        return closing || look_wanted_since > looked_at || has_starting(os::steady_now());
      });
      if (closing) return;
      const Seconds began = os::steady_now();
      lock.unlock();
      std::optional<Error> failure;
      try {
        look(began);
      } catch (const Error& error) {
        failure = error;
      } catch (const std::exception& error) {
        failure = could_not_run(error.what(), "check the --pod-template");
      }
      lock.lock();
      if (failure) give_up_on_api(*failure, began);
      looked_at = began;
      // A large cluster's list takes long, and is asked for less often.
      woken.wait_for(lock, std::max(shortest_look_interval, os::steady_now() - began),
                     [&] { return closing; });
    }
  }

  void stop_watching() {
    Lock lock{mutex};
    closing = true;
    lock.unlock();
    woken.notify_all();
    if (watcher.joinable()) watcher.join();
  }

  // A copy, since the watcher may change it at any time.
  HostPod pod_on(const std::string& host) {
    const Lock lock{mutex};
    return hosts.contains(host) ? hosts.at(host) : HostPod{.is_starting = false};
  }

  void give_up_on_api(const Error& error, Seconds began) {
    for (auto& [host, pod] : hosts) {
      if (!pod.is_starting) continue;
      const bool may_pass = answered_at && !contains(error.what(), "RBAC") &&
                            began - std::max(*answered_at, pod.asked_at) < api_outage_patience;
      if (!may_pass) pod.fail({std::string("has no pod: ") + error.what(), error.next_step});
    }
  }

  // Called without the lock, so that nobody waits for kubectl.
  void look(Seconds began) {
    if (!is_prepared) {
      cluster.kubectl().require_permission("create", "pods/exec");
      if (own) own->prepare();
      is_prepared = true;
    }
    const JsonValue pods =
        cluster.pods_labelled(own ? own->selector() : cluster.options().pods.value_or(""));
    Lock lock{mutex};
    if (has_starting(began - events_worth_reading)) {
      lock.unlock();
      last_failures = last_failures_of_pods(cluster.kubectl());
      lock.lock();
    }
    const PodsByHost index = index_pods(pods);
    std::vector<std::string> to_create;
    std::vector<std::string> to_remove;
    const JsonValue none;
    for (auto& [host, known] : hosts) {
      if (known.asked_at > began || known.fault) continue;
      const auto found = index.find(own ? pod_name(own->run(), host) : host);
      const JsonValue& pod = found == index.end() ? none : *found->second;
      if (!known.is_starting) {
        const bool is_same = uid_of_pod(pod) == known.uid;
        if (!is_same || !is_running(pod)) known.fail(fate_of(is_same ? pod : none));
      } else if (own && pod.is_null() && known.was_created) {
        known.fail(fate_of(pod));
      } else if (own && pod.is_null()) {
        to_create.push_back(host);
      } else if (own && has_ended(pod) && !is_being_deleted(pod) && !known.was_created) {
        to_remove.push_back(host);
      } else {
        follow_start(known, pod, began);
      }
    }
    lock.unlock();
    std::map<std::string, PodFault> faults;
    if (own && !to_remove.empty()) own->remove(to_remove);
    if (own && !to_create.empty()) faults = own->create(to_create);
    lock.lock();
    for (const std::string& host : to_create) hosts.at(host).was_created = true;
    for (const auto& [host, fault] : faults) hosts.at(host).fail(fault);
    answered_at = began;
  }

  void follow_start(HostPod& known, const JsonValue& pod, Seconds now) const {
    if (is_running(pod)) {
      known.is_starting = known.is_excused = false;
      known.name = name_of_pod(pod);
      known.uid = uid_of_pod(pod);
      known.container = main_container(pod).value("name", "");
      known.address = text_member(pod["status"], "podIP");
      return;
    }
    const auto failure = last_failures.find(uid_of_pod(pod));
    // One that exists is replaced by its own controller, if at all.
    const Obstacle obstacle =
        obstacle_of(!own && has_ended(pod) ? JsonValue{} : pod,
                    failure == last_failures.end() ? std::nullopt : std::optional(failure->second));
    if (std::exchange(known.obstacle, obstacle.kind) != obstacle.kind) known.obstructed_since = now;
    if (now - known.obstructed_since >= obstacle.patience) known.fail(obstacle.fault);
  }

  const Cluster cluster;
  // Nothing where the pods exist already.
  std::optional<OwnPods> own;
  // The watcher's alone.
  bool is_prepared = false;
  std::map<std::string, std::string> last_failures;

  std::mutex mutex;
  std::condition_variable woken;
  bool closing = false;
  bool are_kept = false;
  std::map<std::string, HostPod> hosts;
  Seconds look_wanted_since{0};
  Seconds looked_at{0};
  std::optional<Seconds> answered_at;
  std::thread watcher;
};

Pods::Pods(const Options& options, const std::vector<std::string>& arguments)
    : state_(std::make_unique<State>(options, arguments)) {}

Pods::~Pods() {
  state_->stop_watching();
  if (!state_->are_kept) remove_all();
}

bool Pods::remove_all() {
  state_->stop_watching();
  return state_->own && std::exchange(state_->is_prepared, false) && state_->own->remove_all();
}

const Cluster& Pods::cluster() const { return state_->cluster; }

void Pods::outlive_process(const std::string& name) {
  const State::Lock lock{state_->mutex};
  if (!state_->own || !state_->hosts.empty()) return;
  state_->own.emplace(state_->cluster, name);
  state_->are_kept = true;
}

void Pods::let_go() {
  const State::Lock lock{state_->mutex};
  state_->are_kept = false;
}

void Pods::ask_for(const std::string& host) {
  const State::Lock lock{state_->mutex};
  const auto [entry, is_new] = state_->hosts.try_emplace(host);
  HostPod& pod = entry->second;
  if (!is_new && !pod.is_starting) {
    pod = {.is_excused = pod.is_excused,
           .name = pod.name,
           .container = pod.container,
           .address = pod.address};
  }
  // Not before now: a supervisor forks, and blocks signals, before its first thread.
  if (!state_->watcher.joinable())
    state_->watcher = std::thread([state = state_.get()] { state->watch(); });
  state_->woken.notify_all();
}

bool Pods::was_asked_for(const std::string& host) const {
  const State::Lock lock{state_->mutex};
  return state_->hosts.contains(host);
}

bool Pods::is_starting(const std::string& host) const { return state_->pod_on(host).is_starting; }
bool Pods::is_excused(const std::string& host) const { return state_->pod_on(host).is_excused; }
std::optional<PodFault> Pods::fault(const std::string& host) const {
  return state_->pod_on(host).fault;
}

bool Pods::has_looked_since(Seconds moment) {
  const State::Lock lock{state_->mutex};
  state_->look_wanted_since = std::max(state_->look_wanted_since, moment);
  state_->woken.notify_all();
  return state_->looked_at >= moment;
}

std::vector<std::string> Pods::exec_words(const std::string& host) const {
  const HostPod pod = state_->pod_on(host);
  if (pod.name.empty()) return cluster().kubectl().line({"exec", "-i", "POD_ON_" + host, "--"});
  return cluster().kubectl().line({"exec", "-i", pod.name, "-c", pod.container, "--"});
}

std::optional<std::string> Pods::address(const std::string& host) const {
  return state_->pod_on(host).address;
}

void Pods::remove(const std::string& host) {
  if (const std::optional<OwnPods>& own = state_->own) own->remove({host});
}

std::shared_ptr<Pods> shared_pods(const Options& options,
                                  const std::vector<std::string>& arguments) {
  static std::mutex mutex;
  static std::weak_ptr<Pods> latest;
  static std::pair<Options, std::vector<std::string>> its_options;
  const std::scoped_lock lock{mutex};
  std::shared_ptr<Pods> pods = latest.lock();
  if (pods && its_options == std::pair{options, arguments}) return pods;
  latest = pods = std::make_shared<Pods>(options, arguments);
  its_options = {options, arguments};
  return pods;
}

}  // namespace shakedown::kubernetes

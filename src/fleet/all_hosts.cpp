#include "fleet/all_hosts.h"

#include <algorithm>
#include <exception>
#include <thread>

#include "core/json.h"

namespace shakedown::fleet {

Json ask_all_hosts(Fleet& fleet, const Hosts& hosts, const std::string& task,
                   const std::function<Json(std::size_t)>& arguments_for, Seconds limit) {
  std::vector<RequestId> requests(hosts.size());
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    requests[i] = fleet.ask(hosts[i].name, task, arguments_for(i));
  }
  const os::Deadline deadline{limit};
  Json answers = Json::array();
  std::exception_ptr first_failure;
  for (const RequestId request : requests) {
    try {
      answers.push_back(fleet.await(request, deadline));
    } catch (const Error&) {
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  if (first_failure) std::rethrow_exception(first_failure);
  return answers;
}

Hosts hosts_lost_as(const Fleet& fleet, Hosts hosts, const std::vector<LossKind>& kinds) {
  std::erase_if(hosts, [&](const Host& host) {
    return std::ranges::count(kinds, fleet.loss_kind(host.name)) == 0;
  });
  return hosts;
}

bool regain_hosts(Fleet& fleet, const Hosts& hosts) {
  constexpr Seconds regaining_patience{10};
  Hosts missing = hosts_lost_as(fleet, hosts, {LossKind::ours, LossKind::unexplained});
  const auto is_trying = [&](const Host& host) { return !fleet.is_lost(host.name); };
  for (const os::Deadline deadline{regaining_patience}; !missing.empty() && !deadline.passed();) {
    for (const Host& host : missing) fleet.connect(host.name);
    // Each try has a deadline of its own.
    for (const os::Deadline pause{Seconds{1}};
         !missing.empty() && (!pause.passed() || std::ranges::any_of(missing, is_trying));) {
      std::this_thread::sleep_for(std::chrono::milliseconds{20});
      std::erase_if(missing, [&](const Host& host) { return fleet.is_ready(host.name); });
    }
  }
  return missing.empty();
}

bool share_a_machine(const Fleet& fleet, const Hosts& hosts) {
  const std::string& first = fleet.facts(hosts.at(0).name).boot_id;
  return !first.empty() && std::ranges::all_of(hosts, [&](const Host& host) {
    return fleet.facts(host.name).boot_id == first;
  });
}

}  // namespace shakedown::fleet

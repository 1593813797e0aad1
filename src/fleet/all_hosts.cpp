#include "fleet/all_hosts.h"

#include <algorithm>
#include <exception>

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

bool share_a_machine(const Fleet& fleet, const Hosts& hosts) {
  const std::string& first = fleet.facts(hosts.at(0).name).boot_id;
  return !first.empty() && std::ranges::all_of(hosts, [&](const Host& host) {
    return fleet.facts(host.name).boot_id == first;
  });
}

}  // namespace shakedown::fleet

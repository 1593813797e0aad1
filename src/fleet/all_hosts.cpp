#include "fleet/all_hosts.h"

#include <fmt/format.h>

#include <algorithm>
#include <exception>
#include <thread>

#include "core/json.h"
#include "os/progress.h"
#include "os/random_token.h"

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

void HostFolders::make(const std::vector<Request>& requests) {
  std::vector<RequestId> asked(requests.size());
  std::ranges::transform(requests, asked.begin(), [&](const Request& request) {
    return fleet_.ask(request.first, "make_scratch", request.second);
  });
  const os::Deadline deadline{limit_};
  for (std::size_t i = 0; i < asked.size(); ++i) {
    folders_.push_back({requests[i].first, fleet_.await(asked[i], deadline).get<std::string>()});
  }
}

HostFolders::~HostFolders() {
  std::erase_if(folders_, [&](const Folder& folder) { return fleet_.is_lost(folder.host); });
  // Where hosts share a path, one goes first: on a shared file system it leaves nothing to do.
  const std::size_t ahead = folders_.size() > 1 && folders_[0].path == folders_[1].path ? 1 : 0;
  remove(0, ahead);
  remove(ahead, folders_.size());
}

void HostFolders::remove(std::size_t first, std::size_t end) {
  std::vector<RequestId> asked(end);
  for (std::size_t i = first; i < end; ++i) {
    asked[i] = fleet_.ask(folders_[i].host, "remove_scratch", {{"path", folders_[i].path}});
  }
  const os::Deadline deadline{limit_};
  for (std::size_t i = first; i < end; ++i) {
    try {
      fleet_.await(asked[i], deadline);
    } catch (const Error& error) {
      // A lost host is reported by the run that it broke.
      if (fleet_.is_lost(folders_[i].host)) continue;
      os::progress::warn(fmt::format("{} may be left behind: {}", folders_[i].path, error.what()));
    }
  }
}

std::string fresh_folder_name(const std::string& label) {
  return fmt::format("shakedown-{}-{}", label, os::random_token(16));
}

}  // namespace shakedown::fleet

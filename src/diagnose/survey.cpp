#include "diagnose/survey.h"

#include <algorithm>
#include <set>

#include "core/json.h"
#include "os/own_addresses.h"

namespace shakedown::diagnose {
namespace {

constexpr std::size_t hosts_asked_for_ras = 2;
constexpr Seconds answer_allowance{2};

// Those to storage and to services tell nothing of the job's hosts.
void drop_foreign_links(Scene& scene) {
  std::set<std::string> ours = {"localhost"};
  for (const HostView& host : scene.hosts)
    ours.insert(host.addresses.begin(), host.addresses.end());
  for (RankView& rank : scene.ranks) {
    std::erase_if(rank.links, [&](const Link& link) { return !ours.contains(link.address); });
  }
}

}  // namespace

Survey::Survey(fleet::Fleet& fleet, Hosts hosts, const ChoiceOn& choice_on, Seconds length)
    : fleet_(fleet),
      hosts_(std::move(hosts)),
      deadline_(length + questioning_limit + answer_allowance) {
  for (const Host& host : hosts_) {
    if (!fleet.is_ready(host.name) || fleet.is_away(host.name)) continue;
    const LookOrder order{choice_on(host.name), length, requests_.size() < hosts_asked_for_ras};
    requests_[host.name] = fleet.ask(host.name, "look_at_ranks", order);
  }
}

Survey::~Survey() {
  for (const auto& [host, request] : requests_) {
    try {
      fleet_.await(request, os::Deadline{Seconds{0}});
    } catch (const Error&) {
      continue;  // Only so that the fleet forgets the request.
    }
  }
}

bool Survey::is_over() const {
  return deadline_.passed() || std::ranges::all_of(requests_, [&](const auto& request) {
           return fleet_.is_answered(request.second);
         });
}

Scene Survey::take() {
  Scene scene;
  std::set<std::pair<std::string, int>> processes;
  // Where most are silent, their addresses would name nobody, and a name server may be slow.
  const bool most_were_asked = 2 * requests_.size() >= hosts_.size();
  for (const Host& host : hosts_) {
    HostReport report{{.is_silent = true}};
    try {
      if (const auto request = requests_.extract(host.name)) {
        report = fleet_.await(request.mapped(), os::Deadline{Seconds{0}}).get<HostReport>();
      }
    } catch (const Error&) {
      report.host.is_silent = true;
    }
    if (report.host.is_silent && most_were_asked) {
      const auto addresses = os::addresses_behind_name(fleet_.addressed(host).reach_at());
      report.host.addresses = {addresses.begin(), addresses.end()};
    }
    report.host.name = host.name;
    scene.hosts.push_back(report.host);
    for (RankView& rank : report.ranks) {
      if (!processes.emplace(report.machine, rank.main.pid).second) continue;
      rank.host = host.name;
      scene.world = std::max(scene.world, rank.world);
      scene.ranks.push_back(std::move(rank));
    }
    // A host that is cut off reports all the others as lost.
    if (report.ras && (!scene.ras || report.ras->silent() < scene.ras->silent()))
      scene.ras = report.ras;
  }
  drop_foreign_links(scene);
  return scene;
}

}  // namespace shakedown::diagnose

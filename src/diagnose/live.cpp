#include "diagnose/live.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <thread>

#include "core/text.h"
#include "diagnose/motion.h"
#include "diagnose/survey.h"
#include "diagnose/waits_look.h"

namespace shakedown::diagnose {
namespace {

constexpr Seconds length_of_a_look{1};
constexpr Seconds shortest_wait_for_a_host{3};

template <typename Condition>
void sleep_until_true(const Condition& condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::milliseconds{10});
}

// The host that hangs the job may not answer at all. It can still join a later look.
void connect_to_most(fleet::Fleet& fleet, const Hosts& hosts) {
  fleet::require_descriptors_for(hosts.size());
  const Seconds began = os::steady_now();
  for (const Host& host : hosts) fleet.connect(host.name);
  std::optional<os::Deadline> rest;
  std::size_t ready = 0;
  sleep_until_true([&] {
    std::size_t lost = ready = 0;
    for (const Host& host : hosts) {
      ready += fleet.is_ready(host.name) ? 1 : 0;
      lost += fleet.is_lost(host.name) ? 1 : 0;
    }
    if (!rest && 2 * ready >= hosts.size())
      rest.emplace(shortest_wait_for_a_host + os::steady_now() - began);
    return ready + lost >= hosts.size() || (rest && rest->passed());
  });
  if (ready == 0) throw Error{fleet.loss(hosts.front().name).value()};
}

// Keeps the largest job, and says so if there are others.
std::optional<std::string> choose_job(Scene& scene, JobChoice& choice) {
  std::map<std::pair<std::string, std::string>, std::size_t> jobs;
  for (const RankView& rank : scene.ranks) ++jobs[{rank.master_port, rank.slurm_job}];
  if (jobs.empty()) return std::nullopt;
  const auto largest =
      std::ranges::max_element(jobs, {}, [](const auto& job) { return job.second; })->first;
  std::tie(choice.master_port, choice.slurm_job) = largest;
  if (jobs.size() == 1) return std::nullopt;
  std::erase_if(scene.ranks, [&](const RankView& rank) {
    return std::pair{rank.master_port, rank.slurm_job} != largest;
  });
  scene.world = std::ranges::max(scene.ranks, {}, &RankView::world).world;
  std::vector<std::string> names;
  names.reserve(jobs.size());
  for (const auto& [job, ranks] : jobs) {
    const std::string name = !job.second.empty()  ? "--slurm-job " + job.second
                             : !job.first.empty() ? "--master-port " + job.first
                                                  : "one without a port";
    names.insert(job == largest ? names.begin() : names.end(), name);
  }
  return fmt::format("These hosts run {} jobs, and only the first was looked at: {}.", jobs.size(),
                     list_briefly(names));
}

void add_stragglers(fleet::Fleet& fleet, const Scene& scene, Diagnosis& diagnosis) {
  if (scene.ranks.size() < 2) return;
  std::map<std::string, std::vector<RankToTime>> ranks;
  for (const RankView& view : scene.ranks) {
    std::vector<RankToTime>& own = ranks[view.host.value_or("")];
    if (view.rank) own.push_back({*view.rank, view.main.pid});
  }
  const Stragglers stragglers = look_for_stragglers(fleet, ranks);
  Finding& finding = diagnosis.finding;
  if (stragglers.found.empty()) {
    if (stragglers.unchecked)
      finding.unchecked.push_back("It is not known " + *stragglers.unchecked + ".");
    return;
  }
  diagnosis.state = JobState::slow;
  finding.culprits = culprits_of(stragglers.found);
  finding.summary = finding.culprits[0].evidence;
}

void note_blind_spots(const Scene& scene, Diagnosis& diagnosis) {
  std::vector<std::string> silent;
  for (const HostView& host : scene.hosts) {
    if (host.is_silent) silent.push_back(host.name);
  }
  std::vector<std::string>& unchecked = diagnosis.finding.unchecked;
  if (!silent.empty())
    unchecked.push_back(fmt::format("No answer came from {}.", list_briefly(silent)));
  const auto lacks_stack = [](const RankView& rank) { return rank.main.stack.empty(); };
  if (diagnosis.state != JobState::running && diagnosis.state != JobState::slow &&
      !scene.ranks.empty() && std::ranges::all_of(scene.ranks, lacks_stack)) {
    unchecked.emplace_back(
        "No Python stack could be read. With py-spy on the hosts' PATH, and the right to trace the "
        "ranks, the answer gives the line of code.");
  }
}

}  // namespace

Diagnosis diagnose_live(const fleet::Launcher& launcher, const Hosts& hosts, LiveOptions options) {
  fleet::Fleet fleet{launcher, {}, {.keep_going = true}};
  connect_to_most(fleet, hosts);
  Motion motion{options.patience};
  std::optional<Seconds> began;
  std::optional<std::string> other_jobs;
  while (true) {
    Survey survey{fleet, hosts, [&](const std::string&) { return options.job; }, length_of_a_look};
    sleep_until_true([&] { return survey.is_over(); });
    Scene scene = survey.take();
    if (auto note = choose_job(scene, options.job); !began) other_jobs = note;
    const std::string nothing =
        began ? "the job ended while it was watched"
              : "no rank of a job was found on " + list_briefly(names_of(hosts));
    began = began.value_or(os::steady_now());
    std::optional<Diagnosis> diagnosis =
        scene.ranks.empty() ? Diagnosis{JobState::unknown, Finding{.summary = nothing}}
                            : motion.take(scene, (os::steady_now() - *began).count());
    if (!diagnosis) continue;
    if (diagnosis->state == JobState::running) add_stragglers(fleet, scene, *diagnosis);
    if (other_jobs) diagnosis->finding.unchecked.push_back(*other_jobs);
    note_blind_spots(scene, *diagnosis);
    return *diagnosis;
  }
}

}  // namespace shakedown::diagnose

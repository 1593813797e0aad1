#include "diagnose/live.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <thread>

#include "core/text.h"
#include "diagnose/clues.h"
#include "diagnose/readers.h"
#include "diagnose/survey.h"
#include "diagnose/waits_look.h"

namespace shakedown::diagnose {
namespace {

// Long enough to see a rank write or print, however long its peers have waited.
constexpr double shortest_watch_s = 3;
// RAS keeps its connections alive with less.
constexpr double nccl_chatter_bytes_per_s = 4096;

struct Change {
  const RankView* before = nullptr;
  const RankView* now = nullptr;

  bool has_run() const { return now->turns != before->turns; }
  bool stack_moved() const {
    return !before->main.stack.empty() && !now->main.stack.empty() &&
           before->main.stack != now->main.stack;
  }
};

std::vector<Change> changes_between(const Scene& before, const Scene& now) {
  std::map<std::pair<std::optional<std::string>, int>, const RankView*> earlier;
  for (const RankView& rank : before.ranks) earlier[{rank.host, rank.main.pid}] = &rank;
  std::vector<Change> changes;
  for (const RankView& rank : now.ranks) {
    const auto same = earlier.find({rank.host, rank.main.pid});
    if (same != earlier.end()) changes.push_back({same->second, &rank});
  }
  return changes;
}

bool has_exchanged_data(const Change& change, double elapsed_s) {
  const double chatter = change.now->uses_gpu ? nccl_chatter_bytes_per_s * elapsed_s : 0;
  return change.has_run() && std::ranges::any_of(change.now->links, [&](const Link& link) {
           const auto was = std::ranges::find(change.before->links, link.address, &Link::address);
           return was != change.before->links.end() && link.received_bytes > was->received_bytes &&
                  static_cast<double>(link.received_bytes - was->received_bytes) > chatter;
         });
}

// Words that follow "its ranks", if they show progress.
std::optional<std::string> progress_in(const std::vector<Change>& changes, double elapsed_s) {
  const auto count = [&](const auto& test) { return std::ranges::count_if(changes, test); };
  // What one rank does alone is no progress of the job's.
  const int enough = changes.size() > 1 ? 2 : 1;
  if (count([](const Change& c) { return c.before->steps && c.now->steps > c.before->steps; }) >=
      enough) {
    return "take steps";
  }
  if (count([&](const Change& c) { return has_exchanged_data(c, elapsed_s); }) >= enough) {
    return "exchange data";
  }
  const auto moving = count([](const Change& c) { return c.now->uses_gpu && c.stack_moved(); });
  if (2 * moving > std::ssize(changes)) return "move on through their code";
  return std::nullopt;
}

// How long no data has passed between the ranks, where their connections show it.
std::optional<double> quiet_time_of(const Scene& scene) {
  std::optional<double> quiet_s;
  for (const RankView& rank : scene.ranks) {
    if (rank.uses_gpu) return std::nullopt;
    for (const Link& link : rank.links)
      quiet_s = std::min(link.quiet_s, quiet_s.value_or(link.quiet_s));
  }
  return quiet_s;
}

// A rank that waits may have a thread that logs, which is no life of the job's.
// Where there are culprits, the work of others does not help.
const RankView* rank_at_work(const Scene& scene, const std::vector<Change>& changes,
                             const std::vector<Culprit>& culprits) {
  const Lineup lineup{scene};
  for (const Change& change : changes) {
    const RankView& rank = *change.now;
    const auto is_this_rank = [&](const Culprit& culprit) {
      return culprit.host == rank.host && culprit.rank == rank.rank;
    };
    if (!culprits.empty() && std::ranges::none_of(culprits, is_this_rank)) continue;
    const bool computes = change.stack_moved() && is_in_a_model(rank.main.stack);
    const bool is_held = lineup.waits(rank) && !change.has_run();
    if (computes || (rank.is_at_work && !is_held && rank.main.posture != Posture::stopped))
      return &rank;
  }
  return nullptr;
}

// Whether we would have seen it move. Ranks that only keep their processors busy may be computing.
bool stillness_shows(const Scene& scene, const std::vector<Change>& changes) {
  const auto spins = [](const RankView& rank) { return rank.main.posture == Posture::spinning; };
  if (std::ranges::any_of(scene.ranks, &RankView::uses_gpu)) {
    return std::ranges::any_of(scene.ranks,
                               [](const RankView& rank) { return !rank.main.stack.empty(); });
  }
  return quiet_time_of(scene) && !(std::ranges::any_of(scene.ranks, spins) &&
                                   std::ranges::all_of(changes, &Change::has_run));
}

Diagnosis without_culprits(JobState state, Finding finding, std::string summary) {
  finding.culprits.clear();
  finding.summary = std::move(summary);
  if (state == JobState::running) finding.places.clear();
  return {state, std::move(finding)};
}

constexpr Seconds length_of_a_look{1};
constexpr Seconds shortest_wait_for_a_host{3};

void sleep_until_true(const std::function<bool()>& condition) {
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
  diagnosis.has_silent_hosts = !silent.empty();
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

std::optional<Diagnosis> Motion::take(Scene scene, double at_s) {
  const std::optional<Scene> before = std::exchange(last_, std::move(scene));
  const double elapsed_s = at_s - std::exchange(last_at_s_, at_s);
  if (!before) return std::nullopt;
  Scene& now = *last_;
  const std::vector<Change> changes = changes_between(*before, now);
  has_run_ = has_run_ || std::ranges::any_of(changes, &Change::has_run);
  const std::optional<bool> counts_advance =
      before->ras && now.ras ? has_advanced(*before->ras, *now.ras) : std::nullopt;
  if (now.ras) now.ras->is_confirmed = counts_advance == false;
  const double still_s = std::max(at_s, quiet_time_of(now).value_or(0));
  now.still_s = still_s;
  const Finding finding = find_odd_one(now);
  const std::optional<std::string> progress =
      counts_advance == true ? "launch collectives" : progress_in(changes, elapsed_s);
  if (progress) {
    return without_culprits(JobState::running, finding,
                            fmt::format("its ranks {} ({} seen)", *progress, now.ranks.size()));
  }
  if (const RankView* busy = rank_at_work(now, changes, finding.culprits)) {
    return without_culprits(
        JobState::running, finding,
        name_of_rank(*busy) + " writes, reads or computes, though no step was seen");
  }
  // Where no rank waits for another, all may be in one long step.
  const double needed_s = finding.shows_a_hang ? patience_s_ : 1.5 * patience_s_;
  if (still_s < needed_s || at_s < std::min(shortest_watch_s, patience_s_)) return std::nullopt;
  const bool is_proven = std::ranges::any_of(finding.culprits, [](const Culprit& culprit) {
    return culprit.kind != Fault::never_arrived;
  });
  if (!changes.empty() &&
      (is_proven || !has_run_ || counts_advance == false || stillness_shows(now, changes))) {
    return Diagnosis{JobState::hung, finding};
  }
  return without_culprits(
      JobState::unknown, finding,
      fmt::format(
          "for {} its ranks have used their processors, and shown neither progress nor a wait",
          format_duration(Seconds{std::round(still_s)})));
}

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

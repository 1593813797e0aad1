#include "stages/preflight/measure.h"

#include <algorithm>
#include <functional>

#include "core/json.h"
#include "fleet/mpi.h"
#include "os/progress.h"
#include "stages/collectives/measure.h"
#include "stages/preflight/health/judge.h"
#include "stages/preflight/steps.h"

namespace shakedown::preflight {
namespace {

// A clock was read at some time between the question and the answer. The tightest try counts.
void read_host_clocks(fleet::Fleet& fleet, const Examinees& hosts) {
  constexpr int tries = 3;
  for (int i = 0; i < tries; ++i) {
    std::map<Examinee*, std::pair<double, fleet::RequestId>> asked;
    for (Examinee* host : hosts) {
      if (host->notes.unreachable) continue;
      asked[host] = {os::wall_clock_s(), fleet.ask(host->host.name, "read_clock", Json::object())};
    }
    const os::Deadline deadline{Seconds{30}};
    for (const auto& [host, question] : asked) {
      try {
        const double read_s = fleet.await(question.second, deadline);
        const Seconds half{(os::wall_clock_s() - question.first) / 2};
        std::optional<ClockOffset>& clock = host->notes.clock;
        if (!clock || half < clock->uncertainty)
          clock = {Seconds{read_s - question.first} - half, half};
      } catch (const Error& error) {
        host->notes.unreachable = error.what();
      }
    }
  }
}

void run_trial_collective(fleet::Fleet& fleet, const Examinees& hosts, Seconds limit) {
  Placement placement{.name = "preflight"};
  for (const Examinee* host : hosts) placement.hosts.emplace_back(host->host).slots = 1;
  if (const auto why = fleet::why_no_mpi(fleet, placement.hosts)) {
    for (Examinee* host : hosts) host->notes.not_run["collective"] = *why;
    return;
  }
  const collective::SweepSpec spec{
      {Operation::all_reduce}, {std::uint64_t{1} << 18}, 3, Seconds{0.2}};
  CollectiveTrial trial{.hosts = static_cast<int>(hosts.size())};
  try {
    // MPI takes long to start on many hosts, however short the checks' timeout is.
    const CollectiveSweep sweep =
        collectives::measure_collectives(fleet, placement, spec, std::max(limit, Seconds{30}));
    trial.failure = sweep.failure;
    for (const CollectiveRow& row : sweep.rows) trial.wrong += row.wrong.value_or(0);
  } catch (const Error& error) {
    trial.failure = error.what();
  }
  for (Examinee* host : hosts) host->notes.collective = trial;
}

class Examination {
 public:
  Examination(fleet::Fleet& fleet, const Hosts& hosts, const PreflightOptions& options)
      : fleet_(fleet), options_(options), hosts_(hosts.size()) {
    const double now_s = os::wall_clock_s();
    for (std::size_t i = 0; i < hosts.size(); ++i) {
      hosts_[i].host = hosts[i];
      hosts_[i].notes.position = i;
      hosts_[i].notes.checked_at_s = now_s;
      for (const std::string& check : options.skipped) hosts_[i].notes.not_run[check] = "skipped";
    }
  }

  void check_each_alone() {
    os::progress::show("preflight: each host", 0);
    Examinees all;
    for (Examinee& host : hosts_) all.push_back(&host);
    if (hosts_.size() == 1) {
      hosts_[0].notes.not_run.emplace("clock", "there is only one host");
    } else if (wants_check(options_, "clock")) {
      read_host_clocks(fleet_, all);
    }
    std::erase_if(all, [](const Examinee* host) { return host->notes.unreachable.has_value(); });
    collect_host_tools(fleet_, all, options_);
  }

  // A failed host takes no part, so that it cannot make its partners look bad.
  void check_together(const std::string& check, double share_done,
                      const std::function<void(const Examinees&)>& run) {
    if (!wants_check(options_, check)) return;
    PreflightOptions lenient = options_;
    lenient.required.clear();
    const PreflightResult so_far = judge_hosts(output(), lenient);
    Examinees sound;
    for (std::size_t i = 0; i < hosts_.size(); ++i) {
      if (so_far.hosts[i].state != HealthState::fail) {
        sound.push_back(&hosts_[i]);
      } else {
        hosts_[i].notes.not_run[check] = "the host had failed already";
      }
    }
    if (sound.size() == 1) sound[0]->notes.not_run[check] = "it takes a second sound host";
    if (sound.size() < 2) return;
    os::progress::show("preflight: " + check, share_done);
    run(sound);
  }

  // Whether the check is left to a pilot's later stage.
  bool leave_for_later(const std::string& check, const std::string& why) {
    if (!options_.before_other_stages || std::ranges::count(options_.required, check) > 0) {
      return false;
    }
    for (Examinee& host : hosts_) host.notes.not_run.emplace(check, why);
    return true;
  }

  std::vector<HostOutput> output() {
    std::vector<HostOutput> all;
    for (Examinee& host : hosts_) {
      if (const auto loss = fleet_.loss(host.host.name)) host.notes.unreachable = loss->what();
      all.push_back({host.host, host.notes, host.tools});
    }
    return all;
  }

 private:
  fleet::Fleet& fleet_;
  const PreflightOptions& options_;
  std::vector<Examinee> hosts_;
};

}  // namespace

std::vector<HostOutput> collect_preflight(fleet::Fleet& fleet, const Hosts& hosts,
                                          const PreflightOptions& options) {
  Examination examination{fleet, hosts, options};
  examination.check_each_alone();
  examination.check_together("pingpong", 0.4,
                             [&](const Examinees& sound) { run_pingpongs(fleet, sound, options); });
  if (!examination.leave_for_later("collective", "it is left to the collectives stage")) {
    examination.check_together("collective", 0.6, [&](const Examinees& sound) {
      run_trial_collective(fleet, sound, options.timeout);
    });
  }
  if (!examination.leave_for_later("bandwidth", "it is left to the net stage")) {
    examination.check_together("bandwidth", 0.8,
                               [&](const Examinees& sound) { look_for_slow_hosts(fleet, sound); });
  }
  return examination.output();
}

}  // namespace shakedown::preflight

#include "stages/all/climb.h"

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

#include "core/json.h"
#include "os/clock.h"
#include "os/own_addresses.h"
#include "os/progress.h"
#include "stages/all/pulse.h"
#include "stages/monitor/stage.h"

namespace shakedown::stages {
namespace {

// Writes the pulse every second, for `shakedown status`. A failure to do so harms no stage.
class PulseWriter {
 public:
  explicit PulseWriter(const os::Path& folder) : file_(folder / pulse_name) {
    pulse_.machine = os::own_hostname();
    thread_ = std::thread(&PulseWriter::beat, this);
  }

  PulseWriter(const PulseWriter&) = delete;
  PulseWriter& operator=(const PulseWriter&) = delete;

  ~PulseWriter() {
    {
      const std::scoped_lock lock{mutex_};
      is_over_ = true;
    }
    woken_.notify_one();
    thread_.join();
    std::error_code ignored;
    std::filesystem::remove(file_, ignored);
  }

  void enter(std::vector<std::string> stages, std::optional<Seconds> expected) {
    os::progress::forget_task();
    const std::scoped_lock lock{mutex_};
    pulse_.stages = std::move(stages);
    pulse_.expected_end_s.reset();
    if (expected) pulse_.expected_end_s = os::wall_clock_s() + expected->count();
    woken_.notify_one();
  }

 private:
  void beat() {
    // A stage may wait for signals of its own.
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (std::unique_lock lock{mutex_}; !is_over_; woken_.wait_for(lock, std::chrono::seconds{1})) {
      if (pulse_.stages.empty()) continue;
      const os::progress::Now now = os::progress::now();
      pulse_.at_s = os::wall_clock_s();
      pulse_.task = now.task;
      pulse_.share_done = now.share_done;
      pulse_.step = now.step;
      pulse_.step_time_s = now.step_time_s;
      try {
        os::write_file_atomically(file_, to_text(Json(pulse_), 2) + "\n");
      } catch (const Error&) {
        continue;  // The stage's own records will tell of a full disk.
      }
    }
  }

  os::Path file_;
  std::mutex mutex_;
  std::condition_variable woken_;
  Pulse pulse_;
  bool is_over_ = false;
  std::thread thread_;
};

std::optional<Gate> run_metered(const stage::Stage& stage, const Arrangement& arrangement,
                                const stage::Context& context, fleet::Fleet& fleet,
                                RunDirectory& directory) {
  const Hosts hosts = context.placements.hosts();
  if (!stage.watching.traffic || zones_of(hosts).size() < 2) {
    return stage.run(context, fleet, directory);
  }
  traffic::TrafficWatch watch{fleet, hosts};
  std::optional<Gate> gate = stage.run(context, fleet, directory);
  if (auto traffic = watch.finish(arrangement.peers)) {
    for (Flow& flow : traffic->flows) {
      if (flow.purpose == "job") flow.purpose = "probes";
    }
    directory.add(StageTraffic{stage.name, *traffic});
  }
  return gate;
}

void tell_of_stage(const stage::Stage& current, const Arrangement& arrangement,
                   const stage::Context& context, PulseWriter& pulse) {
  std::vector<std::string> names;
  std::optional<Seconds> time{0};
  for (const stage::Stage& stage : arrangement.stages) {
    if (&stage < &current || why_skipped(stage, context)) continue;
    names.push_back(stage.name);
    const std::optional<Seconds> own = stage.preview ? stage.preview(context).time : std::nullopt;
    time = time && own ? std::optional(*time + *own) : std::nullopt;
  }
  pulse.enter(std::move(names), time);
}

std::optional<Gate> first_gate(const Arrangement& arrangement, const stage::Context& context,
                               RunDirectory& directory) {
  const Evidence& evidence = directory.evidence();
  PulseWriter pulse{directory.path()};
  std::optional<fleet::Fleet> fleet;
  for (const stage::Stage& stage : arrangement.stages) {
    if (std::ranges::count(evidence.skipped, stage.name, &SkippedStage::stage) > 0) continue;
    if (const auto why = why_skipped(stage, context)) {
      directory.add(SkippedStage{stage.name, *why});
      continue;
    }
    if (stage.is_finished(context, evidence)) continue;
    if (auto gate = stage.gate_before ? stage.gate_before(evidence) : std::nullopt) return gate;
    tell_of_stage(stage, arrangement, context, pulse);
    try {
      if (!fleet) {
        fleet.emplace(arrangement.launcher, context.placements.hosts(), arrangement.fleet_options);
      }
    } catch (const Error& error) {
      return stage::gate_from(stage.name, error);
    }
    const auto run = [&] { return run_metered(stage, arrangement, context, *fleet, directory); };
    if (auto gate =
            monitor::run_monitored(stage.name, context, *fleet, directory, run, stage.watching)) {
      return gate;
    }
  }
  return std::nullopt;
}

}  // namespace

void climb(const Arrangement& arrangement, const stage::Context& context, RunDirectory& directory) {
  if (const auto gate = first_gate(arrangement, context, directory)) directory.add(*gate);
}

}  // namespace shakedown::stages

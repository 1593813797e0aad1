#include "stages/monitor/recorder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/text.h"
#include "stages/monitor/step_ends.h"

namespace shakedown::monitor {
namespace {

// However long a log is. A run keeps more, to be held against its steps.
constexpr std::size_t most_bins_of_a_run = 2000;
constexpr std::size_t most_bins_of_a_stage = 300;

std::string probe_path_name(const Host& from, const Host& to) {
  if (from.zone == to.zone)
    return from.zone ? "inside " + *from.zone : from.name + " to " + to.name;
  return from.zone.value_or(from.name) + " to " + to.zone.value_or(to.name);
}

}  // namespace

MonitorRecorder::MonitorRecorder(Hosts hosts, Seconds interval)
    : hosts_(std::move(hosts)),
      interval_s_(interval.count()),
      paths_(probe_paths(hosts_)),
      states_(hosts_.size()),
      echoes_(paths_.size()) {}

void MonitorRecorder::add(std::size_t host, const LogSpan& exchange, const MonitorReply& reply) {
  HostState& state = states_[host];
  state.clock.add_exchange(exchange.from_s, reply.clock_s, exchange.to_s);
  state.received += reply.samples.size();
  state.resets = reply.counter_resets;
  state.warnings = reply.warnings;
  const double offset_s = state.clock.offset_s().value_or(0);
  for (const MonitorSample& sample : reply.samples) {
    const LogSpan span{sample.from_s - offset_s, sample.to_s - offset_s};
    for (const auto& [signal, value] : sample.values) {
      bins_.try_emplace({signal, sample.path}, signal, interval_s_)
          .first->second.add(host, span, value);
    }
    if (!sample.path) continue;
    const auto rtt = sample.values.find(Signal::round_trip_us);
    echoes_.at(static_cast<std::size_t>(*sample.path))
        .push_back(
            {span.from_s, rtt == sample.values.end() ? std::nullopt : std::optional(rtt->second)});
  }
}

bool MonitorRecorder::was_answered(std::size_t path) const {
  return std::ranges::any_of(echoes_[path],
                             [](const Echo& echo) { return echo.rtt_us.has_value(); });
}

void MonitorRecorder::add_series(MonitorLog& log, std::size_t most_bins) const {
  const auto fine = static_cast<std::size_t>(log.duration_s / interval_s_) + 1;
  const std::size_t joined = (fine + most_bins - 1) / most_bins;
  log.bin_s = interval_s_ * static_cast<double>(joined);
  for (const auto& [key, bins] : bins_) {
    SignalSeries series = bins.series(joined, (fine + joined - 1) / joined);
    if (const std::optional<int> number = key.second) {
      const auto index = static_cast<std::size_t>(*number);
      const ProbePath& path = paths_[index];
      // Neither a firewall nor a lost host is a lossy path.
      const bool is_loss = key.first == Signal::lost_probes_percent;
      if (!was_answered(index) || (is_loss && states_[path.to].is_silent)) continue;
      series.path = probe_path_name(hosts_[path.from], hosts_[path.to]);
      std::ranges::fill(series.worst_host, -1);
    }
    for (std::size_t host = 0; kind_of(key.first).is_counter() && host < hosts_.size(); ++host) {
      series.host_totals.push_back(states_[host].is_silent ? std::nullopt
                                                           : bins.total(host, log.duration_s));
    }
    log.series.push_back(std::move(series));
  }
}

void MonitorRecorder::add_host_states(MonitorLog& log) const {
  std::map<std::string, std::vector<std::string>> hosts_by_warning;
  double uncertainty_s = 0;
  for (std::size_t i = 0; i < hosts_.size(); ++i) {
    const HostState& state = states_[i];
    const std::string& name = hosts_[i].name;
    if (state.is_silent) log.silent_hosts.push_back(name);
    for (const std::string& warning : state.warnings) hosts_by_warning[warning].push_back(name);
    log.counter_resets += state.resets;
    const std::optional<double> from_start_s = state.clock.offset_s();
    if (!from_start_s) continue;
    const double offset_s = *from_start_s - log.started_at_s;
    uncertainty_s = std::max(uncertainty_s, state.clock.uncertainty_s());
    if (!log.clocks || std::abs(offset_s) > std::abs(log.clocks->offset_s))
      log.clocks = ClockCorrection{name, offset_s};
  }
  if (log.clocks) log.clocks->uncertainty_s = uncertainty_s;
  for (const auto& [warning, names] : hosts_by_warning)
    log.warnings.push_back(list_briefly(names) + ": " + warning);
}

void MonitorRecorder::add_round_trips(MonitorLog& log, const LogSpan& measured) const {
  for (std::size_t i = 0; i < paths_.size(); ++i) {
    if (echoes_[i].empty()) continue;
    const Host& from = hosts_[paths_[i].from];
    const Host& to = hosts_[paths_[i].to];
    std::vector<double> times_us;
    std::uint64_t lost = 0;
    for (const Echo& echo : echoes_[i]) {
      if (echo.at_s < measured.from_s || echo.at_s > measured.to_s) continue;
      if (echo.rtt_us) times_us.push_back(*echo.rtt_us);
      lost += echo.rtt_us ? 0 : 1;
    }
    BackgroundRoundTrips trips{from.zone, to.zone, from.name, to.name, distribution_of(times_us)};
    if (trips.rtt_us) {
      const double sum_us = std::accumulate(times_us.begin(), times_us.end(), 0.0);
      trips.mean_excess_us = sum_us / static_cast<double>(times_us.size()) - trips.rtt_us->min;
      if (!states_[paths_[i].to].is_silent) trips.lost = lost;
    }
    log.round_trips.push_back(std::move(trips));
    if (was_answered(i)) continue;
    log.warnings.push_back(fmt::format(
        "{} answered no probe from {}: allow UDP between the hosts, or set monitor.probe = false",
        to.name, from.name));
  }
}

std::vector<double> MonitorRecorder::step_ends(const job::JobResult& job) const {
  const auto host = std::ranges::find(hosts_, job.arrivals.host, &Host::name);
  if (host == hosts_.end()) return {};
  const std::optional<double> offset_s =
      states_[static_cast<std::size_t>(host - hosts_.begin())].clock.offset_s();
  if (!offset_s) return {};
  std::vector<double> ends_s = step_end_times(job.run.log, job.arrivals.at_s);
  for (double& end_s : ends_s) end_s = std::round((end_s - *offset_s) * 1e3) / 1e3;
  return ends_s;
}

MonitorLog MonitorRecorder::log(double started_at_s, double duration_s,
                                const job::JobResult* job) const {
  MonitorLog log{.started_at_s = started_at_s, .duration_s = duration_s, .hosts = names_of(hosts_)};
  LogSpan measured{0, duration_s};
  if (job != nullptr) {
    log.placement = job->run.placement;
    log.repetition = job->run.repetition;
    log.step_ends_s = step_ends(*job);
  }
  const std::vector<double>& ends_s = log.step_ends_s;
  if (job != nullptr && !ends_s.empty()) {
    const std::size_t last_warm =
        std::clamp<std::size_t>(job->run.warmup_records, 1, ends_s.size());
    measured = {ends_s[last_warm - 1], ends_s.back()};
  }
  add_series(log, job != nullptr ? most_bins_of_a_run : most_bins_of_a_stage);
  add_host_states(log);
  add_round_trips(log, measured);
  // Without the steps' times, the job's start would pass for a swing.
  const auto power = bins_.find({Signal::gpu_power_w, std::nullopt});
  if (power != bins_.end() && (job == nullptr || !ends_s.empty()))
    log.power = power->second.swing(measured);
  return log;
}

}  // namespace shakedown::monitor

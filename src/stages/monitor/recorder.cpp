#include "stages/monitor/recorder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/text.h"

namespace shakedown::monitor {
namespace {

constexpr double least_share_for_a_total = 0.9;

// More would only make the records long.
double to_four_digits(double value) {
  if (value <= 0) return 0;
  const double excess = std::floor(std::log10(value)) - 3;
  const double power = std::pow(10, std::abs(excess));
  return excess < 0 ? std::round(value * power) / power : std::round(value / power) * power;
}

// Empty unless each record has one, they are finer than seconds, and they never go back.
std::vector<double> exact_step_stamps(const StepLog& log) {
  std::vector<double> stamps;
  for (const StepRecord& record : log.records) {
    if (!record.timestamp_s) return {};
    stamps.push_back(*record.timestamp_s);
  }
  const bool is_fine =
      std::ranges::any_of(stamps, [](double stamp) { return stamp != std::floor(stamp); });
  return is_fine && std::ranges::is_sorted(stamps) ? stamps : std::vector<double>{};
}

bool steps_came_in_bursts(const StepLog& log, const std::vector<double>& ends_s) {
  std::size_t held = 0;
  for (std::size_t i = 1; i < ends_s.size(); ++i)
    held += ends_s[i] - ends_s[i - 1] < 0.1 * log.records[i].step_time_s ? 1 : 0;
  return held > ends_s.size() / 4;
}

// One for each pair of zones, and one inside each zone that has two hosts.
std::vector<ProbePath> probe_paths(const Hosts& hosts) {
  std::map<std::optional<std::string>, std::vector<std::size_t>> zones;
  for (std::size_t i = 0; i < hosts.size(); ++i) zones[hosts[i].zone].push_back(i);
  std::vector<ProbePath> paths;
  // The last hosts, since the first has rank 0's extra work.
  for (auto zone = zones.begin(); zone != zones.end(); ++zone) {
    const std::vector<std::size_t>& members = zone->second;
    if (members.size() > 1) paths.push_back({members.back(), members[members.size() - 2]});
    for (auto other = std::next(zone); other != zones.end(); ++other)
      paths.push_back({members.back(), other->second.back()});
  }
  return paths;
}

// However long a log is. A run keeps more, to be held against its steps.
constexpr std::size_t most_bins_of_a_run = 2000;
constexpr std::size_t most_bins_of_a_stage = 300;

std::string probe_path_name(const Host& from, const Host& to) {
  if (from.zone == to.zone)
    return from.zone ? "inside " + *from.zone : from.name + " to " + to.name;
  return from.zone.value_or(from.name) + " to " + to.zone.value_or(to.name);
}

}  // namespace

bool SignalBins::is_worse(double value, double other) const {
  return kind_->worse == SignalKind::Worse::lower ? value < other : value > other;
}

void SignalBins::offer_worst(Bin& bin, double value, int host) const {
  if (host < 0 || (bin.worst_host >= 0 && !is_worse(value, bin.worst))) return;
  bin.worst = value;
  bin.worst_host = host;
}

void SignalBins::add(std::size_t host, const LogSpan& span, double value) {
  const double seconds = span.to_s - span.from_s;
  if (seconds <= 0 || span.to_s <= 0) return;
  totals_.resize(std::max(totals_.size(), host + 1));
  totals_[host].sum += value;
  totals_[host].seconds += seconds;
  // A log's last sample may be very short, and a rate over it would be a false peak.
  const double level = kind_->is_counter() ? value / seconds : value;
  const double peak = kind_->is_counter() ? value / std::max(seconds, bin_s_) : value;
  const auto bin_at = [&](double at_s) {
    return static_cast<std::size_t>(std::max(at_s, 0.0) / bin_s_);
  };
  bins_.resize(std::max(bins_.size(), bin_at(span.to_s) + 1));
  for (std::size_t i = bin_at(span.from_s); i <= bin_at(span.to_s); ++i) {
    const double start_s = static_cast<double>(i) * bin_s_;
    const double overlap_s = std::min(span.to_s, start_s + bin_s_) - std::max(span.from_s, start_s);
    bins_[i].sum += level * overlap_s;
    bins_[i].weight += overlap_s;
    // Not in a bin that it barely touches, or every peak would be twice as wide.
    if (overlap_s >= bin_s_ / 2 || i == bin_at(span.from_s + seconds / 2))
      offer_worst(bins_[i], peak, static_cast<int>(host));
  }
}

SignalSeries SignalBins::series(std::size_t joined, std::size_t count) const {
  SignalSeries series{.signal = kind_->name};
  // It has no peers to stand out from, and yet the signal is its own.
  const bool has_one_host =
      std::ranges::count_if(totals_, [](const HostTotal& host) { return host.seconds > 0; }) == 1;
  for (std::size_t i = 0; i < count; ++i) {
    Bin all;
    for (std::size_t j = i * joined; j < std::min((i + 1) * joined, bins_.size()); ++j) {
      all.sum += bins_[j].sum;
      all.weight += bins_[j].weight;
      offer_worst(all, bins_[j].worst, bins_[j].worst_host);
    }
    const bool is_known = all.worst_host >= 0 && all.weight > 0;
    const double mean = is_known ? to_four_digits(all.sum / all.weight) : 0;
    // A host's samples straddle the bins, so the one that stands for a bin may be below its mean.
    const double worst = to_four_digits(all.worst);
    const bool stands_out = is_known && is_worse(worst, mean);
    series.mean.push_back(is_known ? std::optional(mean) : std::nullopt);
    series.worst.push_back(stands_out ? std::optional(worst) : series.mean.back());
    series.worst_host.push_back(stands_out || (is_known && has_one_host) ? all.worst_host : -1);
  }
  return series;
}

std::optional<double> SignalBins::total(std::size_t host, double duration_s) const {
  // A host's first sample starts a moment after the log.
  const double needed_s = least_share_for_a_total * duration_s - bin_s_;
  if (host >= totals_.size() || totals_[host].seconds <= std::max(needed_s, 0.0))
    return std::nullopt;
  return totals_[host].sum;
}

std::optional<PowerSwing> SignalBins::swing(const LogSpan& span) const {
  const auto hosts = static_cast<double>(
      std::ranges::count_if(totals_, [](const HostTotal& host) { return host.seconds > 0; }));
  PowerSwing swing{.hosts = static_cast<int>(hosts), .interval_s = bin_s_};
  std::vector<double> sums;
  bool follows_another = false;
  for (std::size_t i = 0; i < bins_.size(); ++i) {
    const double start_s = static_cast<double>(i) * bin_s_;
    const bool counts = start_s >= span.from_s && start_s + bin_s_ <= span.to_s &&
                        bins_[i].weight >= 0.99 * hosts * bin_s_;
    if (counts) {
      const double sum = bins_[i].sum / bins_[i].weight * hosts;
      const double change = follows_another ? std::abs(sum - sums.back()) : 0;
      swing.steepest_w_per_s = std::max(swing.steepest_w_per_s, change / bin_s_);
      swing.mean_w += sum;
      sums.push_back(sum);
    }
    follows_another = counts;
  }
  if (sums.size() < fewest_samples_for_p95) return std::nullopt;
  std::ranges::sort(sums);
  swing.mean_w /= static_cast<double>(sums.size());
  swing.low_w = nearest_rank(sums, 5);
  swing.high_w = nearest_rank(sums, 95);
  swing.swing_w = swing.high_w - swing.low_w;
  return swing;
}

std::vector<double> step_end_times(const StepLog& log, std::vector<double> arrivals_s) {
  arrivals_s.resize(std::min(arrivals_s.size(), log.records.size()));
  std::vector<double> ends_s = exact_step_stamps(log);
  if (ends_s.empty() || arrivals_s.empty()) {
    ends_s = std::move(arrivals_s);
  } else {
    // The log's clock may be any: the line that came soonest ties it to the agent's.
    double shift_s = arrivals_s.front() - ends_s.front();
    for (std::size_t i = 1; i < arrivals_s.size(); ++i)
      shift_s = std::min(shift_s, arrivals_s[i] - ends_s[i]);
    for (double& end_s : ends_s) end_s += shift_s;
  }
  return steps_came_in_bursts(log, ends_s) ? std::vector<double>{} : ends_s;
}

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

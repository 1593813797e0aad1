#include "stages/monitor/monitor.h"

#include <algorithm>
#include <numeric>

#include "core/json.h"
#include "os/random_token.h"
#include "stages/monitor/stage.h"

namespace shakedown::monitor {
namespace {

constexpr Seconds monitor_read_interval{3};
constexpr Seconds monitor_patience{2};
constexpr Seconds monitor_patience_per_host{0.002};
// For a host that missed the question before, so that a frozen one costs its wait only once.
constexpr Seconds monitor_second_patience{0.25};

constexpr Seconds quiet_probe_interval{1};

Binding as_monitor_interval(Target<Seconds> target, Seconds shortest) {
  return {"TIME", [=](const OptionValue& value) {
            constexpr Seconds longest{30};
            const Seconds interval = value.duration();
            if (interval < shortest || interval > longest) {
              throw value.wrong("is " + format_duration(interval),
                                "give a time from " + format_duration(shortest) + " to " +
                                    format_duration(longest));
            }
            target.set(interval);
          }};
}

}  // namespace

Monitor::Monitor(fleet::Fleet& fleet, const Hosts& hosts, const MonitorOptions& options)
    : fleet_(fleet),
      hosts_(hosts),
      options_(options),
      token_(std::stoull(os::random_token(16), nullptr, 16)),
      recorder_(hosts, options.interval),
      has_answered_(hosts.size(), true),
      watcher_([this] { watch(); }) {}

void Monitor::stop() {
  if (!watcher_.joinable()) return;
  stop_.set_value();
  watcher_.join();
}

MonitorLog Monitor::finish(const std::string& stage, const job::JobResult* job) {
  const double duration_s = elapsed_s();
  stop();
  for (std::size_t host = 0; host < hosts_.size(); ++host) {
    if (failure_ || !has_answered_[host]) recorder_.give_up_on(host);
  }
  MonitorLog log = recorder_.log(started_at_s_, duration_s, job);
  log.stage = stage;
  if (failure_) log.warnings.push_back("the monitor failed: " + *failure_);
  return log;
}

void Monitor::watch() {
  const auto read_hosts = [&](bool is_last) {
    ask_hosts("read_monitor", [&](std::size_t host) -> Json {
      return MonitorRead{token_, recorder_.received_from(host), targets_[host], is_last};
    });
  };
  try {
    start_hosts();
    do {
      read_hosts(false);
    } while (stopped_.wait_for(monitor_read_interval) == std::future_status::timeout);
    read_hosts(true);
  } catch (const std::exception& error) {
    failure_ = error.what();
  }
}

void Monitor::start_hosts() {
  const std::vector<ProbePath>& paths = recorder_.paths();
  const auto ports = ask_hosts("start_monitor", [&](std::size_t host) -> Json {
    MonitorStart order{.token = token_,
                       .interval_s = options_.interval.count(),
                       .gpus = options_.gpus,
                       .address = fleet_.addressed(hosts_[host]).address};
    const bool probes = std::ranges::any_of(
        paths, [&](const ProbePath& path) { return path.from == host || path.to == host; });
    if (probes && options_.probe_interval)
      order.probe_interval_s = options_.probe_interval->count();
    return order;
  });
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const auto [from, to] = paths[i];
    if (ports.contains(to))
      targets_[from].push_back(
          {static_cast<int>(i), fleet_.addressed(hosts_[to]).reach_at(), ports.at(to)});
  }
}

std::map<std::size_t, std::uint16_t> Monitor::ask_hosts(
    const std::string& task, const std::function<Json(std::size_t)>& arguments_for) {
  // The doubtful come last, or the wait for them would blur the others' clocks.
  std::vector<std::size_t> order(hosts_.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_partition(order.begin(), order.end(),
                        [&](std::size_t host) -> bool { return has_answered_[host]; });
  std::vector<std::pair<double, fleet::RequestId>> asked(hosts_.size());
  for (const std::size_t host : order)
    asked[host] = {elapsed_s(), fleet_.ask(hosts_[host].name, task, arguments_for(host))};
  const Seconds allowance = monitor_patience_per_host * static_cast<double>(hosts_.size());
  const os::Deadline first{monitor_patience + allowance};
  const os::Deadline second{monitor_second_patience + allowance};
  std::map<std::size_t, std::uint16_t> ports;
  for (const std::size_t host : order) {
    try {
      const Json json = fleet_.await(asked[host].second, has_answered_[host] ? first : second);
      const LogSpan exchange{asked[host].first, elapsed_s()};
      const auto reply = json.get<MonitorReply>();
      recorder_.add(host, exchange, reply);
      if (reply.echo_port) ports[host] = *reply.echo_port;
      has_answered_[host] = true;
    } catch (const Error&) {
      has_answered_[host] = false;
    }
  }
  return ports;
}

SettingList settings_of(MonitorOptions& options) {
  const auto set_probe = [&options](const OptionValue& value) {
    if (!value.boolean()) options.probe_interval.reset();
  };
  return {{"interval", as_monitor_interval(options.interval, Seconds{0.05}),
           "Between two readings of a host's counters and GPUs"},
          {"probe_interval", as_monitor_interval(options.probe_interval, Seconds{0.005}),
           "Between two datagrams of the round-trip probe"},
          {"probe", {"", set_probe, "true"}, "Probe round trips"},
          {"gpus", as_switch(options.gpus), "Read the GPUs"}};
}

std::optional<Gate> run_monitored(const std::string& stage, const stage::Context& context,
                                  fleet::Fleet& fleet, RunDirectory& directory,
                                  const std::function<std::optional<Gate>()>& work,
                                  const stage::Watching& watching) {
  std::optional<MonitorOptions> options = context.options.find<MonitorOptions>();
  if (!options || !watching.monitor) return work();
  if (watching.quietly && options->probe_interval)
    options->probe_interval = std::max(*options->probe_interval, quiet_probe_interval);
  Monitor monitor{fleet, context.placements.hosts(), *options};
  std::optional<Gate> gate = work();
  // Work that turned out to be done already must not take the place of its own log.
  const MonitorLog log = monitor.finish(stage);
  if (log.duration_s >= options->interval.count()) directory.add(log);
  return gate;
}

stage::Stage monitor_stage() {
  return {.name = "monitor",
          .read_options = stage::read_settings<MonitorOptions>,
          .host_tasks = monitor_tasks};
}

}  // namespace shakedown::monitor

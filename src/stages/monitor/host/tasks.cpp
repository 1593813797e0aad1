#include <atomic>
#include <ctime>
#include <memory>
#include <thread>

#include "core/json.h"
#include "fleet/agent/protocol.h"
#include "stages/monitor/host/counters.h"
#include "stages/monitor/host/echo_probe.h"
#include "stages/monitor/host/gpus.h"
#include "stages/monitor/stage.h"

namespace shakedown::monitor {
namespace {

// Where the counters are slow to read, as with dozens of devices, they are read less often.
constexpr double counters_share_of_a_core = 0.005;

Seconds thread_cpu_time() {
  timespec used{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return std::chrono::seconds{used.tv_sec} + std::chrono::nanoseconds{used.tv_nsec};
}

// Its threads own it and are never joined, so that a driver that hangs holds nobody up.
class HostMonitor : public std::enable_shared_from_this<HostMonitor> {
 public:
  explicit HostMonitor(const MonitorStart& order) : order_(order) {}

  std::uint64_t token() const { return order_.token; }
  void end() const { queue_.end(); }

  MonitorReply start() {
    const Seconds interval{order_.interval_s};
    sample_counters();
    in_background([this, interval] { watch_counters(interval); });
    if (order_.gpus) in_background([this, interval] { watch_gpus(interval, queue_); });
    MonitorReply reply;
    if (const std::optional<double> pace_s = order_.probe_interval_s) {
      or_warn([&] {
        probe_ = std::make_unique<EchoProbe>(order_.token, order_.address);
        reply.echo_port = probe_->port();
        in_background([this, pace = Seconds{*pace_s}] { probe_->run(pace, queue_); });
      });
    }
    reply.clock_s = agent::clock_s();
    return reply;
  }

  MonitorReply read(const MonitorRead& order) {
    const double asked_at_s = last_read_s_ = agent::clock_s();
    if (order.is_last) {
      end();
      sample_counters();
    }
    for (const EchoTarget& target : order.targets) {
      // The resolver may be slow.
      if (probe_ && !is_aimed_) in_background([this, target] { probe_->aim_at(target); });
    }
    is_aimed_ = is_aimed_ || !order.targets.empty();
    MonitorReply reply = queue_.read_after(order.received);
    reply.clock_s = asked_at_s;
    reply.counter_resets = resets_;
    return reply;
  }

 private:
  void or_warn(const std::function<void()>& work) {
    try {
      work();
    } catch (const std::exception& error) {
      queue_.warn(error.what());
    }
  }

  void in_background(const std::function<void()>& work) {
    std::thread([self = shared_from_this(), work] { self->or_warn(work); }).detach();
  }

  void sample_counters() {
    const std::scoped_lock lock{counters_mutex_};
    const CounterReadings readings = counters_.read();
    const double now_s = agent::clock_s();
    MonitorSample sample{std::exchange(sampled_at_s_, now_s), now_s, growth_.advance(readings)};
    resets_ = growth_.resets();
    if (!sample.values.empty()) queue_.add(std::move(sample));
  }

  void watch_counters(Seconds interval) {
    for (Seconds pause = interval; queue_.wait(os::Deadline{pause});) {
      const Seconds before = thread_cpu_time();
      sample_counters();
      pause = std::max(interval, (thread_cpu_time() - before) / counters_share_of_a_core);
      if (agent::clock_s() - last_read_s_ > agent::default_lease.count()) end();
    }
  }

  const MonitorStart order_;
  SampleQueue queue_;
  std::mutex counters_mutex_;
  const HostCounters counters_{"/", traffic_interfaces()};
  CounterGrowth growth_;
  double sampled_at_s_ = 0;
  std::atomic<std::uint64_t> resets_ = 0;
  std::atomic<double> last_read_s_ = agent::clock_s();
  std::unique_ptr<EchoProbe> probe_;
  std::atomic<bool> is_aimed_ = false;
};

std::mutex host_monitor_mutex;
std::shared_ptr<HostMonitor> host_monitor;

Json start_monitor(const Json& arguments) {
  const auto monitor = std::make_shared<HostMonitor>(arguments.get<MonitorStart>());
  const MonitorReply reply = monitor->start();
  const std::scoped_lock lock{host_monitor_mutex};
  if (host_monitor) host_monitor->end();
  host_monitor = monitor;
  return reply;
}

Json read_monitor(const Json& arguments) {
  const auto order = arguments.get<MonitorRead>();
  std::unique_lock lock{host_monitor_mutex};
  const std::shared_ptr<HostMonitor> monitor = host_monitor;
  if (!monitor || monitor->token() != order.token)
    throw could_not_run("its monitor is not running", "see the warning before this one");
  if (order.is_last) host_monitor.reset();
  lock.unlock();
  return monitor->read(order);
}

}  // namespace

agent::Tasks monitor_tasks() {
  return {{"start_monitor", start_monitor}, {"read_monitor", read_monitor}};
}

}  // namespace shakedown::monitor

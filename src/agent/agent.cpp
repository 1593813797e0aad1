#include "agent/agent.h"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "agent/clock.h"
#include "agent/host_facts.h"
#include "agent/scratch.h"
#include "agent/supervisor/job_sentry.h"
#include "agent/tasks.h"
#include "core/secrets.h"
#include "os/descendants.h"
#include "os/line_buffer.h"
#include "os/outbox.h"
#include "os/process.h"
#include "os/signals.h"

namespace shakedown::agent {
namespace {

// Beyond this the jobs' pipes are left to fill, rather than the host's memory.
constexpr std::size_t most_unsent_bytes = 16 << 20;
constexpr std::size_t longest_output_line = 1 << 20;
constexpr Seconds shutdown_limit{8};

struct KeptProcess {
  explicit KeptProcess(const os::ProcessSpec& spec)
      : keeper(spec), cleaner(cleaner_for(spec.argv, spec.env)) {}

  os::Process keeper;
  SecretCleaner cleaner;
  bool is_leased = false;
  std::string pending_output;
  std::string pending_errors;
};

class Agent {
 public:
  explicit Agent(Seconds lease) : lease_(lease), lease_end_(lease) {
    os::set_non_blocking(STDOUT_FILENO);
    // A login script may have left a line unfinished.
    outbox_.add("\n");
    say({{"event", "hello"}, {"facts", facts_}});
  }

  // False once it is time to shut down.
  bool turn() {
    const std::size_t unsent = unsent_bytes();
    std::vector<pollfd> watched = {{STDIN_FILENO, POLLIN, 0},
                                   {unsent > 0 ? STDOUT_FILENO : -1, POLLOUT, 0},
                                   {doorbell_.fd(), POLLIN, 0},
                                   {signals_.fd(), POLLIN, 0}};
    const bool has_room = unsent < most_unsent_bytes;
    for (const auto& [id, process] : processes_) {
      if (!has_room) break;
      watched.push_back({process->keeper.output.get(), POLLIN, 0});
      watched.push_back({process->keeper.errors.get(), POLLIN, 0});
    }
    ::poll(watched.data(), watched.size(), next_beat_.left_ms());
    doorbell_.reset();
    // Before the orders: on a host that thaws, old beats are still waiting.
    if (strict_lease_ && lease_end_.passed()) return false;
    for (const int signal : signals_.take()) {
      if (signal != SIGCHLD) return false;
    }
    if (has_room) relay_processes();
    if (watched[0].revents != 0 && !read_orders()) return false;
    if (next_beat_.passed()) {
      next_beat_ = os::Deadline{beat_interval};
      say({{"event", "beat"}});
    }
    const std::scoped_lock lock{outbox_mutex_};
    return outbox_.send_to(STDOUT_FILENO) && !lease_end_.passed();
  }

  void shut_down() {
    for (auto& [id, process] : processes_) {
      process->keeper.input.close();
      process->keeper.output.close();
      process->keeper.errors.close();
    }
    const os::Deadline deadline{shutdown_limit};
    for (auto& [id, process] : processes_) process->keeper.wait(deadline);
    os::signal_descendants(SIGKILL);
    end_watched_job();
    remove_all_scratch();
  }

 private:
  std::size_t unsent_bytes() {
    const std::scoped_lock lock{outbox_mutex_};
    return outbox_.size();
  }

  void say(const Json& message) {
    const std::string line = to_text(message) + "\n";
    const std::scoped_lock lock{outbox_mutex_};
    outbox_.add(line);
  }

  void say_line(std::uint64_t id, bool on_stderr, std::string_view text) {
    say({{"event", "line"},
         {"id", id},
         {"at_s", clock_s()},
         {"stderr", on_stderr},
         {"text", text}});
  }

  void say_end(std::uint64_t id, const os::ExitStatus& status) {
    say({{"event", "end"}, {"id", id}, {"at_s", clock_s()}, {"status", status}});
  }

  // Returns whether more may be waiting.
  bool relay_stream(std::uint64_t id, os::Descriptor& stream, std::string& pending,
                    bool on_stderr) {
    const std::size_t before = pending.size();
    if (stream && !os::read_some(stream.get(), pending)) stream.close();
    const bool got_some = pending.size() > before;
    if (!stream || pending.size() > longest_output_line) pending += '\n';
    os::take_lines(pending, [&](std::string_view text) {
      say_line(id, on_stderr, processes_.at(id)->cleaner.clean(text));
    });
    return got_some;
  }

  // Returns whether the process has ended.
  bool relay(std::uint64_t id, KeptProcess& process) {
    const std::optional<os::ExitStatus> status = process.keeper.wait(os::Deadline{Seconds{0}});
    const auto relay_both = [&] {
      const bool more = relay_stream(id, process.keeper.output, process.pending_output, false);
      return relay_stream(id, process.keeper.errors, process.pending_errors, true) || more;
    };
    // What an ended process wrote is all in its pipes, which hold 1 MiB at most.
    for (int reads = status ? 17 : 1; reads > 0 && relay_both();) --reads;
    if (status) say_end(id, *status);
    return status.has_value();
  }

  void relay_processes() {
    for (auto entry = processes_.begin(); entry != processes_.end();) {
      entry = relay(entry->first, *entry->second) ? processes_.erase(entry) : std::next(entry);
    }
  }

  bool read_orders() {
    if (!os::read_some(STDIN_FILENO, pending_orders_)) return false;
    if (!strict_lease_) renew_lease();
    os::take_lines(pending_orders_, [&](std::string_view line) {
      const Json order = Json::parse(line, nullptr, false);
      if (!order.is_object()) return;
      if (order.contains("id")) obey(order.at("id"), order);
      if (order.value("op", "") == "beat") renew_lease();
    });
    return true;
  }

  // Keepers hold the lease too, in case the agent alone is stopped.
  void renew_lease() {
    const Seconds lease = strict_lease_.value_or(lease_);
    lease_end_ = os::Deadline{lease};
    for (const auto& [id, process] : processes_) {
      if (!process->is_leased) continue;
      os::write_all(process->keeper.input.get(), fmt::format("lease {}\n", lease.count()));
    }
  }

  void obey(std::uint64_t id, const Json& order) {
    const Json& op = order.at("op");
    if (op == "lease") {
      const Json& lease_s = order.at("lease_s");
      strict_lease_.reset();
      if (lease_s.is_number()) strict_lease_ = Seconds{lease_s.get<double>()};
      renew_lease();
    }
    if (op == "start") start(id, order.at("spec"));
    if (op == "task") std::thread([this, id, order] { work_on_task(id, order); }).detach();
    if (op == "stop" && processes_.contains(id)) {
      os::Descriptor& orders = processes_.at(id)->keeper.input;
      os::write_all(orders.get(), fmt::format("{}\n", order.at("grace_s").get<double>()));
      orders.close();
    }
  }

  void start(std::uint64_t id, os::ProcessSpec spec) {
    spec.argv.insert(spec.argv.begin(), {facts_.executable, "keep", "--"});
    if (strict_lease_) {
      spec.argv.insert(spec.argv.begin() + 2,
                       fmt::format("--lease={:.3f}s", lease_end_.left().count()));
    }
    try {
      auto process = std::make_unique<KeptProcess>(spec);
      process->is_leased = strict_lease_.has_value();
      os::set_non_blocking(process->keeper.input.get());
      os::set_non_blocking(process->keeper.output.get());
      os::set_non_blocking(process->keeper.errors.get());
      processes_[id] = std::move(process);
    } catch (const Error& error) {
      say_line(id, true, error.what());
      say_end(id, {.code = 127});
    }
  }

  void work_on_task(std::uint64_t id, const Json& order) {
    const auto fail = [&](const char* cause, const std::string& next_step) {
      say({{"event", "failure"}, {"id", id}, {"cause", cause}, {"next_step", next_step}});
    };
    try {
      const Json value = run_task(order.at("name"), order.at("arguments"));
      say({{"event", "result"}, {"id", id}, {"value", value}});
    } catch (const Error& error) {
      fail(error.what(), error.next_step);
    } catch (const std::exception& error) {
      fail(error.what(), "this is a bug in shakedown; please report it");
    }
    doorbell_.ring();
  }

  os::SignalQueue signals_{SIGCHLD, SIGTERM, SIGHUP, SIGINT};
  const HostFacts facts_ = gather_host_facts();
  const Seconds lease_;
  // Set by the controller, and renewed by its beats alone.
  std::optional<Seconds> strict_lease_;
  os::Deadline lease_end_;
  os::Deadline next_beat_{beat_interval};
  std::string pending_orders_;
  std::map<std::uint64_t, std::unique_ptr<KeptProcess>> processes_;
  os::Doorbell doorbell_;
  std::mutex outbox_mutex_;
  os::Outbox outbox_;
};

}  // namespace

void serve(Seconds lease) {
  std::signal(SIGPIPE, SIG_IGN);
  os::adopt_orphans();
  Agent agent{lease};
  while (agent.turn()) {
  }
  agent.shut_down();
  // Tasks may still be running, so nothing may be destroyed under them.
  ::_exit(0);
}

}  // namespace shakedown::agent

// The agent speaks protocol.h until it is dismissed or its lease lapses. Then it ends all that it
// started, and the process.

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <deque>
#include <filesystem>
#include <memory>
#include <mutex>
#include <thread>

#include "core/json.h"
#include "fleet/agent/commands.h"
#include "fleet/agent/doorway.h"
#include "fleet/agent/job_sentry.h"
#include "fleet/agent/kept_processes.h"
#include "fleet/agent/ring.h"
#include "os/descendants.h"
#include "os/line_buffer.h"
#include "os/local_socket.h"
#include "os/random_token.h"
#include "os/signals.h"

namespace shakedown::agent {
namespace {

constexpr Seconds lease_renewal_interval{0.25};

// One launcher's streams.
struct ControlLine {
  os::Descriptor input;
  os::Descriptor output;
  // The process that lent them, if one did.
  os::Descriptor lender;
  os::Outbox outbox;
  std::string pending;
  // It is known what the controller has yet to receive.
  bool is_attached = false;
  std::uint64_t replies_sent = 0;
};

std::string identity_of_network(const HostFacts& facts) {
  std::error_code unknown;
  const auto space = std::filesystem::read_symlink("/proc/self/ns/net", unknown);
  return unknown || facts.boot_id.empty() ? "" : facts.boot_id + space.string();
}

class Agent {
 public:
  Agent(Seconds lease, Tasks tasks, os::Descriptor listener)
      : tasks_(std::move(tasks)),
        listener_(std::move(listener)),
        terms_{.unattended_limit_s = lease.count()} {
    greeting_.stays = static_cast<bool>(listener_);
    greeting_.network = identity_of_network(greeting_.facts);
    if (listener_) return;
    open_line({os::Descriptor{STDIN_FILENO}, os::Descriptor{STDOUT_FILENO}});
    line_.is_attached = true;
  }

  // Returns the exit code.
  int serve() {
    while (!exit_code_) turn();
    processes_.end_all(std::nullopt);
    os::signal_descendants(SIGKILL);
    end_watched_job();
    remove_all_scratch();
    return *exit_code_;
  }

  void bid_farewell(int code) const { os::send_parcel(line_.lender, code); }

 private:
  void turn() {
    const bool is_being_read = line_.is_attached && os::steady_now() - read_at_ < 2 * beat_interval;
    std::vector<pollfd> watched = {{line_.input.get(), POLLIN, 0},
                                   {line_.lender.get(), POLLIN, 0},
                                   {listener_.get(), POLLIN, 0},
                                   {doorbell_.fd(), POLLIN, 0},
                                   {line_.outbox.size() > 0 ? line_.output.get() : -1, POLLOUT, 0},
                                   {signals_.fd(), POLLIN, 0}};
    processes_.watch(watched, is_being_read);
    const Seconds rest = std::min({next_renewal_.left(), next_beat_.left(), lease_left()});
    ::poll(watched.data(), watched.size(), os::Deadline{rest}.left_ms());
    doorbell_.reset();
    for (const int signal : signals_.take()) {
      if (signal != SIGCHLD) exit_code_ = doorway_code::ended;
    }
    // Before the orders: on a host that thaws, old ones are still waiting.
    if (lease_left() <= Seconds{0}) exit_code_ = doorway_code::ended;
    if (exit_code_) return;
    const bool is_unheard = !line_.input || os::steady_now() - heard_at_ > 3 * beat_interval;
    if (processes_.relay(is_being_read) && is_unheard) ring_->note_unheard_output();
    if (watched[0].revents != 0) {
      read_orders();
    } else if (watched[1].revents != 0 && os::receive_parcel(line_.lender)) {
      exit_code_ = doorway_code::ended;
    } else if (watched[1].revents != 0) {
      drop_line();
    }
    if (exit_code_) return;
    if (watched[2].revents != 0) admit_line();
    if (next_renewal_.passed()) renew_leases();
    speak();
  }

  Seconds lease_left() const {
    const bool is_idle = !line_.input && processes_.empty() && terms_.job.empty();
    const Seconds limit{terms_.unattended_limit_s};
    Seconds end = heard_at_ + limit;
    if (is_idle) end = std::min(end, dropped_at_ + default_lease);
    const std::optional<Seconds> confirmed_at = ring_->confirmed_at();
    if (terms_.is_fenced || confirmed_at) {
      end = std::min(end, std::max(heard_at_, confirmed_at.value_or(heard_at_)) +
                              Seconds{terms_.silence_limit_s});
    }
    return end - os::steady_now();
  }

  // Keepers hold the lease too, in case the agent alone is stopped.
  void renew_leases() {
    next_renewal_ = os::Deadline{lease_renewal_interval};
    processes_.renew_leases(lease_left());
  }

  void admit_line() {
    os::Descriptor lender = os::accept_locally(listener_);
    pollfd streams{lender.get(), POLLIN, 0};
    if (!lender || ::poll(&streams, 1, 1000) != 1) return;
    std::optional<os::Parcel> parcel = os::receive_parcel(lender);
    if (!parcel || !os::send_parcel(lender, doorway_code::admitted)) {
      if (!has_had_orders_ && !line_.input) exit_code_ = doorway_code::dismissed;
      return;
    }
    bid_farewell(doorway_code::line_dropped);
    open_line(
        {std::move(parcel->descriptors[0]), std::move(parcel->descriptors[1]), std::move(lender)});
  }

  void open_line(ControlLine line) {
    line_ = std::move(line);
    os::set_non_blocking(line_.output.get());
    os::set_non_blocking(line_.input.get());
    greeting_.clock_s = os::steady_now().count();
    // A login script may have left a line unfinished.
    line_.outbox.add("\n");
    say({{"event", "hello"}, {"greeting", greeting_}});
  }

  void drop_line() {
    if (!listener_ || !has_had_orders_) {
      exit_code_ = doorway_code::dismissed;
      return;
    }
    bid_farewell(doorway_code::line_dropped);
    line_ = {};
    dropped_at_ = os::steady_now();
  }

  void say(const Json& message) { line_.outbox.add(to_text(message) + "\n"); }

  void speak() {
    RingReport ring = ring_->report();
    ring.token = terms_.token;
    const bool is_news =
        ring.token != told_.token || ring.is_whole != told_.is_whole || ring.fault != told_.fault;
    if (next_beat_.passed() || is_news) {
      next_beat_ = os::Deadline{beat_interval};
      if (line_.is_attached && line_.outbox.size() < (1 << 20)) {
        told_ = ring;
        Json beat = {
            {"event", "beat"}, {"clock_s", os::steady_now().count()}, {"orders", last_order_}};
        if (!ring.token.empty()) beat["ring"] = ring;
        say(beat);
      }
    }
    if (line_.is_attached) {
      const std::scoped_lock lock{replies_mutex_};
      for (const auto& [number, reply] : replies_) {
        if (number > line_.replies_sent) line_.outbox.add(reply);
      }
      line_.replies_sent = last_reply_;
      if (!has_inheritance_) processes_.backlog().send_to(line_.outbox);
    }
    // The line is dropped only at the end of its input, which may yet bring a `bye`.
    if (!line_.outbox.send_to(line_.output.get())) line_.outbox = {};
  }

  void read_orders() {
    if (!os::read_some(line_.input.get(), line_.pending)) return drop_line();
    os::take_lines(line_.pending, [&](std::string_view text) {
      const Json order = try_json_text(text);
      if (!order.is_object() || !order.contains("op") || exit_code_) return;
      has_had_orders_ = true;
      if (order.contains("n")) {
        if (order.at("n") <= last_order_) return;
        last_order_ = order.at("n");
      }
      obey(order.at("op").get<std::string>(), order);
    });
  }

  void obey(const std::string& op, const Json& order) {
    if (op == "bye") exit_code_ = doorway_code::dismissed;
    if (op == "attach") attach(order);
    if (op == "beat") take_beat(order);
    if (op == "hold") hold(order.at("terms").get<HoldTerms>());
    if (op == "join") ring_->join(order.at("address"), order.at("port"));
    if (op == "task") std::thread([this, order] { work_on_task(order); }).detach();
    if (op == "stop") processes_.stop(order.at("id"), Seconds{order.at("grace_s").get<double>()});
    if (op == "start") {
      const bool is_job = !terms_.job.empty();
      if (is_job) greeting_.processes.push_back(order.at("id"));
      processes_.start(order.at("id"), order.at("spec"),
                       terms_.is_strict ? std::optional(lease_left()) : std::nullopt, is_job);
    }
  }

  void attach(const Json& order) {
    heard_at_ = std::max(heard_at_, Seconds{order.at("clock_s").get<double>()});
    if (order.at("controller") != controller_) {
      controller_ = order.at("controller");
      has_inheritance_ = last_order_ > 0 || has_inheritance_;
      last_order_ = 0;
    }
    line_.is_attached = true;
    line_.replies_sent = order.at("replies");
    processes_.backlog().resume_after(order.at("output"));
    next_beat_ = os::Deadline{Seconds{0}};
  }

  void take_beat(const Json& order) {
    heard_at_ = std::max(heard_at_, Seconds{order.at("clock_s").get<double>()});
    // While beats come they renew the leases, and the host is woken for nothing else.
    renew_leases();
    next_renewal_ = os::Deadline{beat_interval + lease_renewal_interval};
    if (processes_.backlog().confirm(order.at("output"))) read_at_ = os::steady_now();
    const std::scoped_lock lock{replies_mutex_};
    std::erase_if(replies_, [&](const auto& reply) { return order.at("replies") >= reply.first; });
  }

  void hold(const HoldTerms& terms) {
    if (std::exchange(has_inheritance_, false)) {
      if (terms.adopts) {
        processes_.backlog().take_back_confirmed();
      } else {
        processes_.end_all(Seconds{0});
      }
    }
    if (terms.job != terms_.job) {
      greeting_.job = terms.job;
      greeting_.processes.clear();
      processes_.backlog().forget_confirmed();
    }
    terms_ = terms;
    ring_->leave();
    // While a job is being ended, the controller needs to know when each neighbour was last heard.
    if (terms_.has_ring || !terms_.is_fenced) ring_ = std::make_shared<Ring>(terms_, doorbell_);
    renew_leases();
  }

  void work_on_task(const Json& order) {
    Json reply = {{"event", "failure"},
                  {"next_step", "this is a bug in shakedown; please report it"}};
    try {
      Json value = run_task(tasks_, order.at("name"), order.at("arguments"));
      reply = {{"event", "result"}, {"value", std::move(value)}};
    } catch (const std::exception& error) {
      reply["cause"] = error.what();
      if (const auto* ours = dynamic_cast<const Error*>(&error))
        reply["next_step"] = ours->next_step;
    }
    reply["id"] = order.at("id");
    const std::scoped_lock lock{replies_mutex_};
    reply["n"] = ++last_reply_;
    replies_.emplace_back(last_reply_, to_text(reply) + "\n");
    doorbell_.ring();
  }

  os::SignalQueue signals_{SIGCHLD, SIGTERM, SIGHUP, SIGINT};
  os::Doorbell doorbell_;
  const Tasks tasks_;
  os::Descriptor listener_;
  Greeting greeting_{.facts = prepare_host(), .agent = os::random_token(12)};
  KeptProcesses processes_{greeting_.facts.executable};
  ControlLine line_;
  HoldTerms terms_;
  std::shared_ptr<Ring> ring_ = std::make_shared<Ring>(terms_, doorbell_);
  RingReport told_;
  std::optional<int> exit_code_;

  // The latest of our own times that the controller has given back.
  Seconds heard_at_ = os::steady_now();
  Seconds dropped_at_ = heard_at_;
  // When it last took some output.
  Seconds read_at_{0};
  os::Deadline next_beat_{beat_interval};
  os::Deadline next_renewal_{lease_renewal_interval};
  Json controller_;
  bool has_had_orders_ = false;
  std::uint64_t last_order_ = 0;
  // An earlier controller's processes wait to be adopted or killed.
  bool has_inheritance_ = false;

  std::mutex replies_mutex_;
  std::deque<std::pair<std::uint64_t, std::string>> replies_;
  std::uint64_t last_reply_ = 0;
};

[[noreturn]] void serve_as_agent(const Arguments& arguments, const Tasks& tasks) {
  const Seconds lease = arguments.parsed("--lease", parse_duration);
  const std::optional<std::string> name = arguments.find("--name");
  const std::optional<std::string> copy = arguments.find("--copy");
  std::signal(SIGPIPE, SIG_IGN);
  os::Descriptor listener = name ? enter_agent(*name, copy) : os::Descriptor{};
  os::adopt_orphans();
  Agent agent{lease, tasks, std::move(listener)};
  const int code = agent.serve();
  remove_copy(copy);
  agent.bid_farewell(code);
  // Tasks may still be running, so nothing may be destroyed under them.
  ::_exit(code);
}

}  // namespace

Command agent_command(const Tasks& tasks) {
  return {.name = "agent",
          .summary = "Serve a shakedown on another machine, over the standard streams",
          .example = "agent",
          .options = {{"--lease", "TIME", "End everything after this much silence",
                       fmt::format("{}s", default_unattended_limit.count())},
                      {"--name", "NAME", "Outlive these streams, and be found again by this name"},
                      {"--copy", "DIR", "Remove this copy of the programs at the end"}},
          .pass_through = [tasks](const Arguments& arguments) -> int {
            serve_as_agent(arguments, tasks);
          },
          .internal = true};
}

}  // namespace shakedown::agent

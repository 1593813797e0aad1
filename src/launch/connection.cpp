#include "launch/connection.h"

#include <fmt/format.h>

#include "core/secrets.h"
#include "core/text.h"
#include "launch/bootstrap.h"
#include "os/line_buffer.h"

namespace shakedown::launch {
namespace {

// For a message to arrive, and for a SIGKILL to take effect.
constexpr Seconds kill_allowance{0.3};

// The launcher passes on how the agent ended. Other codes may be its own, for a broken line.
bool shows_end_of_agent(const os::ExitStatus& status) {
  constexpr int ssh_failure = 255;
  return !status.signal && (status.code == 0 || (status.code > 128 && status.code != ssh_failure));
}

}  // namespace

Connection::Connection(std::vector<std::string> command, Seconds start_limit, Seconds silence_limit)
    : command_(std::move(command)), start_limit_(start_limit), silence_limit_(silence_limit) {}

void Connection::open() {
  try {
    process_.emplace(os::ProcessSpec{.argv = command_});
  } catch (const Error& error) {
    return give_up(fmt::format("cannot be reached: {}", error.what()));
  }
  for (const pollfd& stream : {pollfd{process_->input.get()}, pollfd{process_->output.get()},
                               pollfd{process_->errors.get()}}) {
    os::set_non_blocking(stream.fd);
  }
  must_hear_by_ = os::Deadline{start_limit_};
}

void Connection::set_lease(std::optional<Seconds> lease) {
  lease_ = lease;
  if (!facts_ || loss_) return;
  send({{"op", "lease"}, {"id", 0}, {"lease_s", lease ? Json(lease->count()) : Json()}});
  must_hear_by_ = os::Deadline{patience()};
  renew_lease();
}

void Connection::renew_lease() {
  processes_gone_by_ = os::Deadline{lease_.value_or(agent::default_lease) + kill_allowance};
}

// A host that can hear us but not answer must lose its lease too.
void Connection::beat() {
  if (!facts_ || !next_beat_.passed() || (lease_ && !heard_since_beat_)) return;
  next_beat_ = os::Deadline{agent::beat_interval};
  heard_since_beat_ = false;
  send({{"op", "beat"}});
  renew_lease();
}

void Connection::send(const Json& order) { outbox_.add(to_text(order) + "\n"); }

Connection::Streams Connection::streams() const {
  if (!process_) return {{{-1}, {-1}, {-1}}};
  return {{{outbox_.size() > 0 ? process_->input.get() : -1, POLLOUT},
           {process_->output.get(), POLLIN},
           {process_->errors.get(), POLLIN}}};
}

std::vector<Json> Connection::exchange(const Streams& polled) {
  std::vector<Json> messages;
  if (!process_) return messages;
  beat();
  // A copy of the binary that still moves is a sign of life too.
  if (polled[0].revents != 0 && !facts_) must_hear_by_ = os::Deadline{start_limit_};
  // The reader's end is noticed below, after its last words.
  if (!outbox_.send_to(process_->input.get())) outbox_ = {};
  if (polled[2].revents != 0) read_complaints();
  bool is_open = true;
  // Also read when overdue: we may have been stopped ourselves since the poll.
  if (polled[1].revents != 0 || must_hear_by_.passed()) {
    is_open = os::read_some(process_->output.get(), pending_);
    os::take_lines(pending_, [&](std::string_view line) { receive(line, messages); });
  }
  if (!is_open) {
    give_up(why_it_ended());
  } else if (must_hear_by_.passed()) {
    fell_silent_ = true;
    give_up(fmt::format("has not answered for {}: it is frozen, or cut off",
                        format_duration(patience())));
  }
  return messages;
}

void Connection::receive(std::string_view line, std::vector<Json>& messages) {
  Json message = Json::parse(line, nullptr, false);
  // Login scripts print greetings.
  if (!message.is_object() || !message.contains("event")) return;
  if (message["event"] == "hello") {
    facts_ = message.at("facts").get<agent::HostFacts>();
    if (lease_) set_lease(lease_);
  }
  if (message["event"] == "send") {
    outbox_.add(os::read_file(agent_programs().at(message.at("program"))).value_or(""));
  }
  must_hear_by_ = os::Deadline{patience()};
  heard_since_beat_ = true;
  if (message.contains("id")) messages.push_back(std::move(message));
}

void Connection::read_complaints() {
  constexpr std::size_t kept = 8192;
  if (process_->errors && !os::read_some(process_->errors.get(), complaints_)) {
    process_->errors.close();
  }
  if (complaints_.size() > kept) complaints_.erase(0, complaints_.size() - kept);
}

std::string Connection::why_it_ended() {
  const std::optional<os::ExitStatus> status = process_->wait(os::Deadline{Seconds{0.2}});
  read_complaints();
  if (facts_ && status && shows_end_of_agent(*status)) {
    processes_gone_by_ = os::Deadline{kill_allowance};
  }
  std::string why = facts_ ? "was lost: its agent " : "cannot be reached: the launcher ";
  why += status ? os::describe(*status) : "closed its output";
  std::vector<std::string> words;
  // Cleaned before it is cut, since the rest of a secret is not known again.
  constexpr std::size_t shown = 400;
  std::string said = own_secrets::clean(complaints_);
  said.erase(0, said.size() - std::min(said.size(), shown));
  for (const std::string_view word : split_words(said)) words.emplace_back(word);
  return words.empty() ? why : fmt::format("{} ({})", why, join(words, " "));
}

void Connection::give_up(std::string why) {
  loss_ = std::move(why);
  process_.reset();
}

void Connection::hang_up() {
  if (process_ && !facts_) process_.reset();
  if (process_) process_->input.close();
}

void Connection::wait_for_exit(const os::Deadline& deadline) {
  if (process_) process_->wait(deadline);
}

}  // namespace shakedown::launch

#include "fleet/connection.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <cmath>

#include "core/secrets.h"
#include "core/text.h"
#include "fleet/bootstrap.h"
#include "fleet/slurm.h"
#include "os/line_buffer.h"

namespace shakedown::fleet {
namespace {

constexpr Seconds away_after = 3 * agent::beat_interval;
constexpr Seconds redial_interval{1};
constexpr std::size_t bytes_worth_confirming = 32 << 10;

// The launcher passes on how the agent ended. Other codes may be its own, for a broken line:
// kubectl may even exit with 0 then.
bool shows_end_of_agent(const os::ExitStatus& status) {
  constexpr int ssh_failure = 255;
  return !status.signal && status.code > 128 && status.code != ssh_failure;
}

bool tells_of_our_setup(const std::string& launcher_said) {
  static const RE2 words(
      "(?i)has no host|could not resolve|not known|permission denied|host key|"
      "invalid node name|not part of|notfound|forbidden|cannot run");
  return RE2::PartialMatch(launcher_said, words);
}

// The end of what a launcher said, on one line.
std::string last_words_in(std::string_view said) {
  constexpr std::size_t shown = 400;
  said.remove_prefix(said.size() - std::min(said.size(), shown));
  return fmt::format("{}", fmt::join(split_words(said), " "));
}

}  // namespace

const os::Descriptor& Connection::dial(const std::vector<std::string>& command,
                                       const os::Poller& poller, int number) {
  dialled_at_ = os::steady_now();
  next_dial_ = os::Deadline{redial_interval};
  os::Process& process = process_.emplace(os::ProcessSpec{.argv = command});
  process.make_streams_non_blocking();
  poller.watch_room(process.input.get(), number);
  poller.watch_input(process.output.get(), number);
  poller.watch_input(process.errors.get(), number);
  moved_at_ = os::steady_now();
  return process.input;
}

bool Connection::is_away() const {
  return is_ready() && (!is_greeted_ || os::steady_now() - heard_at_ > away_after);
}

void Connection::send(Json order) {
  if (loss_) return;
  order["n"] = ++last_order_;
  orders_.emplace_back(last_order_, to_text(order) + "\n");
  if (!is_greeted_) return;
  outbox_.add(orders_.back().second);
  flush();
}

void Connection::confirm_output(std::uint64_t number, std::size_t bytes) {
  output_taken_ = std::max(output_taken_, number);
  bytes_taken_since_beat_ += bytes;
  if (!is_greeted_ || bytes_taken_since_beat_ < bytes_worth_confirming) return;
  beat();
  flush();
}

void Connection::beat() {
  bytes_taken_since_beat_ = 0;
  outbox_.add(to_text({{"op", "beat"},
                       {"clock_s", agent_clock_s_},
                       {"replies", replies_received_},
                       {"output", output_taken_}}) +
              "\n");
}

void Connection::flush() {
  const std::size_t before = outbox_.size();
  // The reader's end is noticed in exchange(), after its last words.
  if (!outbox_.send_to(process_->input.get())) outbox_ = {};
  // A copy of the binary that still moves is a sign of life too.
  if (outbox_.size() < before && !is_greeted_) moved_at_ = os::steady_now();
}

std::vector<Json> Connection::exchange() {
  std::vector<Json> messages;
  if (!process_) return messages;
  read_complaints();
  const std::size_t before = pending_.size();
  const bool is_open = os::read_some(process_->output.get(), pending_);
  if (pending_.find('\n', before) != std::string::npos) {
    os::take_lines(pending_, [&](std::string_view line) { receive(line, messages); });
    // Or each host would keep the room of its longest reply.
    pending_.shrink_to_fit();
  } else if (pending_.size() > before && has_beaten_) {
    // Beats wait behind a long reply.
    heard_at_ = moved_at_ = os::steady_now();
  }
  flush();
  if (loss_) {
    drop_launcher();
  } else if (!is_open) {
    note_end_of_launcher();
  }
  return messages;
}

void Connection::judge_silence(Seconds limit) {
  if (!process_) return;
  const Seconds silence = os::steady_now() - moved_at_;
  if (!greeting_ && silence > start_limit_) {
    give_up({fmt::format("has not answered for {}: it is frozen, or cut off",
                         format_duration(start_limit_)),
             LossKind::unexplained, true});
  } else if (greeting_ && (is_greeted_ ? greeting_->stays && silence > limit
                                       : silence > std::max(start_limit_, limit))) {
    was_refused_ = false;
    drop_launcher();
  }
}

void Connection::receive(std::string_view line, std::vector<Json>& messages) {
  Json message = try_json_text(line);
  // Login scripts print greetings.
  if (!message.is_object() || !message["event"].is_string() || loss_) return;
  moved_at_ = os::steady_now();
  const std::string event = message["event"];
  if (event == "send") {
    const os::Path program = agent_programs().at(message.at("program")).path;
    return outbox_.add(os::read_file(program).value_or(""));
  }
  if (event == "hello") return greet(message.value("greeting", agent::Greeting{}));
  if (!is_greeted_) return;
  heard_at_ = moved_at_;
  if (event == "beat") {
    has_beaten_ = true;
    was_refused_ = false;
    launcher_end_.clear();
    end_shown_at_.reset();
    agent_clock_s_ = message.at("clock_s");
    ring_ = message.value("ring", agent::RingReport{});
    std::erase_if(orders_, [&](const auto& order) { return message["orders"] >= order.first; });
    return beat();
  }
  std::uint64_t& received = message.contains("at_s") ? output_received_ : replies_received_;
  if (message.value("n", received) <= received) return;
  received = message["n"];
  message["bytes"] = line.size();
  messages.push_back(std::move(message));
}

void Connection::greet(const agent::Greeting& greeting) {
  const bool is_new = !greeting_;
  if (!is_new && greeting.agent != greeting_->agent) {
    const bool has_rebooted = greeting.facts.boot_id != greeting_->facts.boot_id;
    if (has_rebooted || (greeting_->stays && !is_contained_)) ended_at_ = os::steady_now();
    if (end_shown_at_ && !greeting_->stays) ended_at_ = end_shown_at_;
    loss_ = {has_rebooted ? "was lost: it has rebooted"
                          : "lost its agent, and answers again" +
                                (launcher_end_.empty() ? "" : ": the launcher " + launcher_end_),
             has_rebooted ? LossKind::died : LossKind::ours};
    return;
  }
  if (is_new) {
    greeting_ = greeting;
    heard_at_ = moved_at_;
    agent_clock_s_ = greeting.clock_s;
  }
  is_greeted_ = true;
  outbox_.add(to_text({{"op", "attach"},
                       {"controller", name_},
                       {"clock_s", agent_clock_s_},
                       {"replies", replies_received_},
                       {"output", output_received_}}) +
              "\n");
  for (const auto& [number, order] : orders_) outbox_.add(order);
}

void Connection::read_complaints() {
  constexpr std::size_t kept = 8192;
  if (process_->errors && !os::read_some(process_->errors.get(), complaints_)) {
    process_->errors.close();
  }
  if (complaints_.size() > kept) complaints_.erase(0, complaints_.size() - kept);
}

void Connection::note_end_of_launcher() {
  const std::optional<os::ExitStatus> status = process_->wait(os::Deadline{Seconds{0.2}});
  read_complaints();
  std::string end = status ? os::describe(*status) : "closed its output";
  // Cleaned before it is cut, since the rest of a secret is not known again.
  std::string said = own_secrets::clean(complaints_);
  // kubectl quotes the address that failed, with our whole script in it.
  static const RE2 exec_address{R"((Post )?\S*&input=1&output=1\S*)"};
  RE2::GlobalReplace(&said, exec_address, "the node's kubelet:");
  if (const auto failure = greeting_ ? std::nullopt : copy_failure_in(said))
    return give_up(*failure);
  if (!greeting_ && srun_tired_of_waiting(said) && !retry_until_.passed()) return drop_launcher();
  if (!trim(said).empty()) end += fmt::format(" ({})", last_words_in(said));
  if (!greeting_) {
    return give_up(
        {.why = "cannot be reached: the launcher " + end, .is_our_setup = tells_of_our_setup(end)});
  }
  if (end_shown_at_ && !is_greeted_) {
    was_refused_ = true;
    return drop_launcher();
  }
  if (is_greeted_ && status && shows_end_of_agent(*status)) end_shown_at_ = os::steady_now();
  if (end_shown_at_) next_dial_ = os::Deadline{Seconds{0}};
  was_refused_ = !is_greeted_;
  launcher_end_ = end;
  drop_launcher();
}

void Connection::drop_launcher() {
  process_.reset();
  is_greeted_ = has_beaten_ = false;
  outbox_ = {};
  pending_.clear();
  complaints_.clear();
}

void Connection::give_up(Loss loss) {
  loss_ = std::move(loss);
  orders_.clear();
  drop_launcher();
}

void Connection::give_up_for_dead() {
  ended_at_ = end_shown_at_;
  give_up({"was lost: its agent " + launcher_end_, LossKind::died});
}

void Connection::give_up_waiting(LossKind kind) {
  const std::string silence =
      format_duration(Seconds{std::round((os::steady_now() - heard_at_).count())});
  const std::string sign =
      launcher_end_.empty() ? "it is frozen, or cut off" : "the launcher " + launcher_end_;
  give_up({fmt::format("has not answered for {}: {}", silence, sign), kind, !was_refused_,
           tells_of_our_setup(launcher_end_)});
}

void Connection::hang_up() {
  if (is_away() && !is_greeted_) drop_launcher();
  // An agent that has yet to greet takes the end of its input for the same.
  if (is_greeted_) outbox_.add("{\"op\":\"bye\"}\n");
  if (process_ && !is_greeted_) outbox_ = {};
}

bool Connection::is_hanging_up() {
  if (!process_) return false;
  flush();
  if (outbox_.size() == 0) process_->input.close();
  // A launcher with unread output may never end.
  os::read_some(process_->output.get(), pending_);
  pending_.clear();
  return is_greeted_ && !process_->wait(os::Deadline{Seconds{0}});
}

}  // namespace shakedown::fleet

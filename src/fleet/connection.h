#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "core/json.h"
#include "fleet/agent/protocol.h"
#include "fleet/fleet.h"
#include "os/descriptor.h"
#include "os/process.h"
#include "os/random_token.h"

namespace shakedown::fleet {

// The conversation with one agent, over one launcher after another, until its host is lost. It
// never blocks.
class Connection {
 public:
  // `is_contained`: a new agent may not see an earlier one that still runs.
  Connection(Seconds start_limit, bool is_contained)
      : start_limit_(start_limit), is_contained_(is_contained) {}

  bool wants_dial() const { return !process_ && !loss_ && next_dial_.passed(); }
  // Returns the launcher's input. Throws if it cannot be started. Whenever the poller gives
  // `number`, exchange() has work.
  const os::Descriptor& dial(const std::vector<std::string>& command, const os::Poller& poller,
                             int number);
  Seconds dialled_at() const { return dialled_at_; }
  bool is_dialling() const { return process_ && !is_greeted_; }

  // Known once the agent has greeted for the first time.
  const std::optional<agent::Greeting>& greeting() const { return greeting_; }
  const agent::RingReport& ring() const { return ring_; }
  const std::optional<Loss>& loss() const { return loss_; }
  bool is_ready() const { return greeting_ && !loss_; }
  bool is_away() const;
  Seconds heard_at() const { return heard_at_; }
  // The agent has ended, and its processes with it.
  std::optional<Seconds> ended_at() const { return ended_at_; }

  void send(Json order);
  // The caller has dealt with this much output.
  void confirm_output(std::uint64_t number, std::size_t bytes);
  // Moves bytes both ways, and returns the agent's replies and output, each once.
  std::vector<Json> exchange();
  // A launcher that has been silent for `limit` makes way for a new one.
  void judge_silence(Seconds limit);
  // We were stopped ourselves, so the launcher's silence means nothing.
  void excuse() { moved_at_ = os::steady_now(); }

  // When the launcher said that the agent had ended, if the host has refused a new one since.
  std::optional<Seconds> seems_dead_since() const {
    return was_refused_ ? end_shown_at_ : std::nullopt;
  }
  void disbelieve_death() { end_shown_at_.reset(); }
  void give_up_for_dead();
  void give_up(Loss loss);
  void give_up_waiting(LossKind kind);

  // Tells the agent to shut down.
  void hang_up();
  // False once the launcher has ended.
  bool is_hanging_up();

 private:
  void receive(std::string_view line, std::vector<Json>& messages);
  void greet(const agent::Greeting& greeting);
  void beat();
  void flush();
  void read_complaints();
  void note_end_of_launcher();
  void drop_launcher();

  std::string name_ = os::random_token(12);
  Seconds start_limit_;
  os::Deadline retry_until_{start_limit_};
  bool is_contained_;
  std::optional<agent::Greeting> greeting_;
  agent::RingReport ring_;
  std::optional<Loss> loss_;
  Seconds heard_at_{0};
  std::optional<Seconds> ended_at_;
  // How the last launcher ended, if one has since we heard from the agent.
  std::string launcher_end_;
  bool was_refused_ = false;
  std::optional<Seconds> end_shown_at_;
  Seconds dialled_at_{0};
  os::Deadline next_dial_{Seconds{0}};

  // Those that the agent has not confirmed.
  std::deque<std::pair<std::uint64_t, std::string>> orders_;
  std::uint64_t last_order_ = 0;
  std::uint64_t replies_received_ = 0;
  std::uint64_t output_received_ = 0;
  std::uint64_t output_taken_ = 0;
  std::size_t bytes_taken_since_beat_ = 0;
  double agent_clock_s_ = 0;

  // Of the present launcher.
  std::optional<os::Process> process_;
  bool is_greeted_ = false;
  bool has_beaten_ = false;
  Seconds moved_at_{0};
  os::Outbox outbox_;
  std::string pending_;
  // The end of what it said on standard error.
  std::string complaints_;
};

}  // namespace shakedown::fleet

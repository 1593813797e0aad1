#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/fields.h"
#include "os/descriptor.h"

namespace shakedown::agent {

// The lines and ends of a host's processes, from when they happen until the controller has taken
// them. Only a little is under way at a time, so that neither the controller's memory nor the line
// fills. When too much waits, the oldest lines give way to a count of them.
class Backlog {
 public:
  explicit Backlog(std::size_t most_bytes = std::size_t{32} << 20) : most_bytes_(most_bytes) {}

  void add_line(std::uint64_t process, double at_s, bool on_stderr, std::string_view text);
  void add_end(std::uint64_t process, double at_s, const Json& status);
  std::size_t bytes() const { return bytes_; }

  void send_to(os::Outbox& outbox);
  // The controller has dealt with all up to this number. Returns whether that is news.
  bool confirm(std::uint64_t number);
  // For a new line, to a controller that has received all up to this number.
  void resume_after(std::uint64_t number);
  // For a new controller: the old one may have confirmed what it had not yet saved.
  void take_back_confirmed();
  void forget_confirmed();

 private:
  struct Entry {
    std::uint64_t number = 0;
    std::uint64_t process = 0;
    double at_s = 0;
    // How many of the job's lines it stands for. 0: it is an end.
    std::uint64_t lines = 0;
    std::string message;
  };

  void add(Entry entry);
  void shed_oldest_lines();

  std::size_t most_bytes_;
  // The first `sent_` are under way.
  std::deque<Entry> waiting_;
  std::size_t bytes_ = 0;
  std::size_t sent_ = 0;
  std::size_t sent_bytes_ = 0;
  // Every end, and the latest lines.
  std::deque<Entry> confirmed_ends_;
  std::deque<Entry> confirmed_lines_;
  std::size_t confirmed_bytes_ = 0;
  std::uint64_t last_number_ = 0;
  double last_at_s_ = 0;
};

// What stands in the job's output for lines that were not kept.
std::string left_out_note(std::uint64_t lines, std::string_view why);

// Thins the output of a process that prints without pause. Only lines that it repeats are left
// out, so a step or a traceback in the midst of them still passes.
class FloodGate {
 public:
  // Whether to keep this line.
  bool admits(std::string_view line, double at_s);
  // The process has printed more than a burst.
  bool is_hasty() const;
  // It is being made to wait for the controller. If that goes on, it is thinned instead.
  void note_wait(double at_s);
  // How many lines were left out since the last call that gave a count. 0 within a second of that,
  // unless `at_end`.
  std::uint64_t take_left_out(double at_s, bool at_end);

 private:
  // Bytes beyond the steady allowance.
  double excess_ = 0;
  double last_at_s_ = 0;
  // The first wait of this burst.
  std::optional<double> waiting_since_s_;
  double counted_since_s_ = 0;
  double told_at_s_ = 0;
  // By the hash of a line's shape.
  std::vector<std::uint32_t> counts_;
  std::uint64_t left_out_ = 0;
};

}  // namespace shakedown::agent

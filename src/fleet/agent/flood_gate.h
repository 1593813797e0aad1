#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace shakedown::agent {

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

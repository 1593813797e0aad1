#pragma once

#include <string>
#include <vector>

#include "core/text.h"

namespace shakedown::job {

// The first lines that a library wrote, for the error that may follow. Open MPI states the cause
// first and then explains it at length, between rules.
class Complaints {
 public:
  void remember(std::string_view line) {
    const bool is_rule = trim(line).find_first_not_of('-') == std::string_view::npos;
    if (!is_rule && lines_.size() < most_lines) lines_.emplace_back(trim(line));
  }

  // The end of an error's cause. Empty if nothing was said.
  std::string said_by(const std::string& library) const {
    return lines_.empty() ? "" : ". " + library + " said:\n    " + join(lines_, "\n    ");
  }

 private:
  static constexpr std::size_t most_lines = 12;
  std::vector<std::string> lines_;
};

}  // namespace shakedown::job

#pragma once

#include <string>
#include <string_view>

namespace shakedown::os {

// Removes the finished lines from `pending` and hands over those that are not empty. A carriage
// return ends a line too, as progress bars use it.
template <typename OnLine>
void take_lines(std::string& pending, const OnLine& on_line) {
  std::size_t start = 0;
  for (std::size_t end = 0; end < pending.size(); ++end) {
    if (pending[end] != '\n' && pending[end] != '\r') continue;
    if (end > start) on_line(std::string_view(pending).substr(start, end - start));
    start = end + 1;
  }
  pending.erase(0, start);
}

// A progress bar starts each drawing with a carriage return and leaves it open, so without this a
// drawing would be handed over only when the next one comes, a step late.
inline void end_drawn_bar(std::string& pending) {
  std::string_view open(pending);
  open.remove_prefix(open.find_last_of("\r\n") + 1);
  open.remove_suffix(open.size() - (open.find_last_not_of(' ') + 1));
  const bool has_rate = open.find("it/s") != open.npos || open.find("s/it") != open.npos;
  if (has_rate && (open.ends_with(']') || open.ends_with("\x1b[A"))) pending += '\n';
}

}  // namespace shakedown::os

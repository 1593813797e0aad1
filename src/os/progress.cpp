#include "os/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "os/files.h"

namespace shakedown::os::progress {
namespace {

std::mutex screen_mutex;
std::string shown_task;
Now latest;
bool bar_is_drawn = false;
std::set<std::string, std::less<>> shown_warnings;

bool is_terminal(int fd) { return ::isatty(fd) == 1 && environment_value("TERM") != "dumb"; }

void erase_bar() {
  if (std::exchange(bar_is_drawn, false)) write_all(STDERR_FILENO, "\r\033[K");
}

void write_line(std::string_view text) {
  erase_bar();
  write_all(STDERR_FILENO, fmt::format("{}\n", text));
}

void draw_bar(std::string_view task, double share_done) {
  constexpr std::size_t width = 20;
  const auto filled = static_cast<std::size_t>(std::clamp(share_done, 0.0, 1.0) * width);
  std::string bar = fmt::format("[{:<{}}] {}", std::string(filled, '#'), width, task);
  winsize size{};
  // A line that wraps cannot be erased.
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1) {
    bar = bar.substr(0, size.ws_col - 1);
  }
  write_all(STDERR_FILENO, "\r" + bar + "\033[K");
  bar_is_drawn = true;
}

}  // namespace

void show(std::string_view task, double share_done, std::string_view detail) {
  const std::scoped_lock lock{screen_mutex};
  if (task != latest.task) latest = {.task = std::string(task)};
  latest.share_done = share_done;
  if (is_terminal(STDERR_FILENO)) return draw_bar(fmt::format("{}  {}", task, detail), share_done);
  if (task != shown_task) write_line(task);
  shown_task = task;
}

void note(std::string_view text) {
  const std::scoped_lock lock{screen_mutex};
  write_line(text);
}

void warn(std::string_view text) {
  const std::scoped_lock lock{screen_mutex};
  if (shown_warnings.emplace(text).second) write_line(fmt::format("warning: {}", text));
}

void clear() {
  const std::scoped_lock lock{screen_mutex};
  erase_bar();
}

Now now() {
  const std::scoped_lock lock{screen_mutex};
  return latest;
}

void reach_step(std::int64_t step, double step_time_s) {
  const std::scoped_lock lock{screen_mutex};
  latest.step = step;
  latest.step_time_s = step_time_s;
}

void forget_task() {
  const std::scoped_lock lock{screen_mutex};
  latest = {};
}

bool wants_colour(int fd) { return is_terminal(fd) && !environment_value("NO_COLOR"); }

}  // namespace shakedown::os::progress

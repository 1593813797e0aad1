#include "supervise/presence.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <thread>

#include "core/json.h"
#include "os/clock.h"
#include "supervise/journal_writer.h"

namespace shakedown::supervise {
namespace {

constexpr Seconds pulse_lifetime{10};
// The age of a pulse is no proof, since two machines' clocks may differ.
constexpr Seconds shortest_pulse_wait{3};

enum class LockState { held, free, unknown };

LockState state_of_lock(const os::Path& path) {
  const os::Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (file && ::flock(file.get(), LOCK_SH | LOCK_NB) == 0) return LockState::free;
  return errno == EWOULDBLOCK ? LockState::held : LockState::unknown;
}

}  // namespace

Presence presence_of(const os::Path& lock, const os::Path& pulse, const std::string& machine_key) {
  const LockState state = state_of_lock(lock);
  const std::optional<std::string> text = os::read_file(pulse);
  const Json seen = try_json_text(text.value_or(""));
  if (!seen.contains("at_s") || !seen["at_s"].is_number() ||
      seen.value("state", Json()) == "ended") {
    return state == LockState::held ? Presence::alive : Presence::gone;
  }
  const Seconds age{os::wall_clock_s() - seen["at_s"].get<double>()};
  if (state == LockState::held && age < pulse_lifetime) return Presence::alive;
  if (state == LockState::free && seen.value(machine_key, Json()) == name_of_own_host()) {
    return Presence::gone;
  }
  const os::Deadline deadline{
      std::clamp(pulse_lifetime - age, shortest_pulse_wait, pulse_lifetime)};
  while (!deadline.passed()) {
    std::this_thread::sleep_for(std::chrono::milliseconds{100});
    if (os::read_file(pulse) != text) return Presence::alive;
  }
  return state == LockState::held ? Presence::silent : Presence::gone;
}

}  // namespace shakedown::supervise
